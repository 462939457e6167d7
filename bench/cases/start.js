import { setTimeout as sleep } from 'node:timers/promises';
import { median, report, whole } from '../report.js';
import { withTarget } from '../service.js';

const STARTS = 5;
const IDLE_MS = 2000;

export async function start(options) {
  if (!options.endpoint) {
    const times = [];
    while (times.length < STARTS) times.push(await withTarget(options, {}, async ({ startMs }) => startMs));
    report(options, 'Start to ready', median(times), { unit: 'ms', must: 1000, aim: 500 }, times.map(whole).join('; '));
  }
  const { resident } = await withTarget(options, {}, ({ usage }) => sleep(IDLE_MS).then(usage));
  report(options, 'Memory, idle (RSS)', resident, { unit: 'MB', must: 120, aim: 90 });
}
