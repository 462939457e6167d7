import type { OutboxAdmin, QueueReport } from '../../delivery/outbox-admin.js';
import type { PartitionDirectory } from './partition-api.js';

export type Outboxes = Pick<OutboxAdmin, 'list' | 'clear'>;

/** The queues and dead letters of every partition, as if each exporter had one of each. */
export function allOutboxes(directory: PartitionDirectory): Outboxes {
  return {
    async list(exporter) {
      const joined = new Map<string, QueueReport>();
      for (const each of (await Promise.all(directory.all().map((api) => api.listOutbox({ exporter })))).flat()) {
        const { waiting = 0, rejected = 0, fault = null, letters = [] } = joined.get(each.exporter) ?? {};
        joined.set(each.exporter, {
          exporter: each.exporter,
          waiting: waiting + each.waiting,
          fault: fault ?? each.fault,
          rejected: rejected + each.rejected,
          letters: [...letters, ...each.letters].sort((a, b) => a.time.localeCompare(b.time)),
        });
      }
      return [...joined.values()];
    },
    async clear(action, exporter) {
      const counts = await Promise.all(directory.all().map((api) => api.clearOutbox({ action, exporter })));
      return counts.reduce((sum, count) => sum + count, 0);
    },
  };
}
