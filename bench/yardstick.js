import { workload } from './workload.js';

const SPANS = 512;
/** A shared machine's speed varies from second to second, so a shorter sample would be unreliable. */
const REPEATS = 300;

/** Returns the spans per CPU-second of a bare `JSON.parse` of a request: a baseline that cancels out machine speed. */
export function yardstick() {
  const body = workload('json').body(0, SPANS);
  JSON.parse(body.toString());
  const start = process.cpuUsage();
  for (let repeat = 0; repeat < REPEATS; repeat++) JSON.parse(body.toString());
  const { user, system } = process.cpuUsage(start);
  return (REPEATS * SPANS) / ((user + system) / 1e6);
}
