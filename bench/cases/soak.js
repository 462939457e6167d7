import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { median, report, whole } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { workload } from '../workload.js';

const PERIODS = 10;
const SAMPLE_EVERY_MS = 250;
const FLAT = { unit: 'x', must: 1.15, aim: 1.05 };

async function megabytesIn(directory) {
  let bytes = 0;
  // A log segment may be deleted between the listing and the `stat`.
  for (const name of await readdir(directory))
    bytes += (await stat(join(directory, name)).catch(() => ({ size: 0 }))).size;
  return bytes / 1e6;
}

/** Sends `rate` traces a second for ten periods, with one period of retention. Compares periods 4 to 6 with 8 to 10. */
export function soak(options) {
  const seconds = (options.minutes * 60) / PERIODS;
  const settings = { assembly: { remember: `${seconds}s` }, history: { max_age: `${Math.ceil(seconds)}s` } };
  return withTarget(options, settings, async (service) => {
    const readings = {
      memory: async () => (await service.usage()).unmapped,
      'write-ahead log': () => megabytesIn(join(service.storage, 'intake')),
      state: () => megabytesIn(join(service.storage, 'state')),
    };
    const names = Object.keys(readings);
    const spans = workload();
    const sender = new Sender(service, spans, 512);
    const periods = [];
    const sample = async () => periods.at(-1).push(await Promise.all(Object.values(readings).map((read) => read())));
    const level = (some, index) => median(some.flat().map((values) => values[index]));

    while (periods.length < PERIODS) {
      periods.push([]);
      const sampling = setInterval(sample, SAMPLE_EVERY_MS);
      await sender
        .pace(Math.ceil(options.rate * seconds), options.rate * spans.spansPerTrace)
        .finally(() => clearInterval(sampling));
      const levels = names.map((name, index) => `${name} ${whole(level(periods.slice(-1), index))} MB`);
      console.log(`    after ${whole(periods.length * seconds)} s: ${levels.join(', ')}`);
    }
    await service.check(sender.sent);
    console.log(`    ${whole(sender.sent)} traces scored, ${sender.refusals} refusals`);
    for (const [index, name] of names.entries())
      report(
        options,
        `Soak: growth of ${name}`,
        level(periods.slice(-3), index) / level(periods.slice(3, 6), index),
        FLAT,
      );
  });
}
