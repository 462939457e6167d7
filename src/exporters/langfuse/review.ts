import { ApiError } from '../../http/api.js';
import { isSession, type Run } from '../../model/run.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import type { AnnotationQueues } from '../channels/annotation-queue.js';

interface Target {
  readonly id: string;
  readonly objectType: 'TRACE' | 'SESSION';
  readonly objectId: string;
}

export function langfuseQueues(client: LangfuseClient): AnnotationQueues<Target> {
  return {
    targetOf(run: Run) {
      const objectType = isSession(run) ? 'SESSION' : 'TRACE';
      const objectId = run.row.trace_id ?? run.row.id;
      return { id: `${objectType} ${objectId}`, objectType, objectId };
    },
    // We never create the queue: only a person can choose its score configs, and a queue cannot be deleted.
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
