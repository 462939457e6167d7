import { ApiError } from '../../http/api.js';
import type { Run } from '../../model/run.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import type { ReviewDesk } from '../channels/annotation-queue.js';

interface Target {
  readonly id: string;
  readonly objectType: 'TRACE' | 'SESSION';
  readonly objectId: string;
}

export function langfuseDesk(client: LangfuseClient): ReviewDesk<Target> {
  return {
    targetOf({ row, revision }: Run) {
      const objectType = revision === undefined ? 'TRACE' : 'SESSION';
      const objectId = row.trace_id ?? row.id;
      return { id: `${objectType} ${objectId}`, objectType, objectId };
    },
    // Only a person can say which score configs the reviewers are to fill in, and a queue can never be deleted.
    async open(name) {
      const queue = await client.findQueue(name);
      if (queue) return queue.id;
      throw new ApiError(
        `Langfuse has no annotation queue named "${name}" (annotation_queue.name). Create it there`,
        'permanent',
      );
    },
    async *members(queueId) {
      for await (const { objectType, objectId } of client.queueItems(queueId)) yield `${objectType} ${objectId}`;
    },
    add: (queueId, { value: { objectType, objectId } }) =>
      client.addQueueItem(queueId, { objectId, objectType }).then(() => undefined),
  };
}
