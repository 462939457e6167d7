import { join } from 'node:path';
import { expect, onTestFailed } from 'vitest';
import { configured, eventually, start } from './faults/child.js';
import { readLines } from './files.js';

/** Replicas of one config as processes, each in a directory of its own. */
export function fleetOf(servers, { service, ...sections } = {}, cluster = {}) {
  const settings = {
    nats: { servers: [servers].flat().map(({ url }) => url) },
    partitions: 4,
    lease: '3s',
    ...cluster,
  };
  const everyone = [];
  onTestFailed(() => console.error(everyone.map(({ log }) => log.join('\n')).join('\n\n')));
  const living = () => everyone.filter((replica) => !replica.hasEnded());
  return {
    living,
    directories: () => everyone.map(({ directory }) => directory),
    /** What all of them have written to a file, the dead included. */
    lines: (file = 'scores.jsonl') => everyone.flatMap(({ directory }) => readLines(join(directory, file))),
    async add(own = {}) {
      const directory = configured({ ...sections, service: { ...service, ...own, cluster: settings } });
      const replica = { ...(await start(directory, { env: { LIFE: everyone.length } })), directory };
      everyone.push(replica);
      return replica;
    },
    /** Waits until the replicas have every partition once, evenly, and take requests. */
    balanced: (replicas = living()) =>
      eventually(async () => {
        const states = await Promise.all(replicas.map(({ get }) => get('/readyz')));
        const sizes = states.map(({ partitions }) => partitions.length);
        expect(states.flatMap(({ partitions }) => partitions).sort((a, b) => a - b)).toEqual([
          ...Array(settings.partitions).keys(),
        ]);
        expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
        expect(states.flatMap(({ refusing }) => refusing ?? [])).toEqual([]);
      }),
    async idle() {
      await this.balanced();
      for (const replica of living()) await replica.idle();
    },
  };
}

/** Each record once. A repeat must be the same record. */
export function withoutRepeats(records) {
  const first = new Map();
  for (const record of records)
    expect(record).toEqual(first.get(record.id) ?? first.set(record.id, record).get(record.id));
  return [...first.values()];
}
