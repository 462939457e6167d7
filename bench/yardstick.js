import { workload } from './workload.js';

const SPANS = 512;
/** A shared machine's speed swings from one second to the next, so a shorter sample says little. */
const REPEATS = 300;

/** Spans per CPU-second of a bare JSON.parse of a request's body. Machines differ, and a shared one drifts, so take it beside each round. */
export function yardstick() {
  const body = workload('json').body(0, SPANS);
  JSON.parse(body.toString());
  const start = process.cpuUsage();
  for (let repeat = 0; repeat < REPEATS; repeat++) JSON.parse(body.toString());
  const { user, system } = process.cpuUsage(start);
  return (REPEATS * SPANS) / ((user + system) / 1e6);
}
