import { join } from 'node:path';
import { expect, onTestFailed } from 'vitest';
import { configured, eventually, start } from './faults/child.js';
import { readLines } from './files.js';

/** Runs replicas of one config as processes, each in its own directory. */
export function fleetOf(servers, { service, ...sections } = {}, cluster = {}) {
  const settings = {
    nats: { servers: [servers].flat().map(({ url }) => url) },
    partitions: 4,
    lease: '3s',
    ...cluster,
  };
  const started = [];
  onTestFailed(() => console.error(started.map(({ log }) => log.join('\n')).join('\n\n')));
  const living = () => started.filter((replica) => !replica.hasEnded());
  return {
    living,
    directories: () => started.map(({ directory }) => directory),
    /** Returns the records that all replicas have written to a file, including replicas that have exited. */
    lines: (file = 'scores.jsonl') => started.flatMap(({ directory }) => readLines(join(directory, file))),
    async add(own = {}) {
      const directory = configured({ ...sections, service: { ...service, ...own, cluster: settings } });
      const replica = { ...(await start(directory, { env: { PROCESS_NUMBER: started.length } })), directory };
      started.push(replica);
      return replica;
    },
    /** Waits until each partition has one owner, the partitions are spread evenly, and no replica refuses requests. */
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

/** Drops repeated ids, and fails the test if a repeat differs from the first record with its id. */
export function withoutRepeats(records) {
  const first = new Map();
  for (const record of records)
    expect(record).toEqual(first.get(record.id) ?? first.set(record.id, record).get(record.id));
  return [...first.values()];
}
