import type { LangSmithClient } from '../../platforms/langsmith/client.js';
import type { AnnotationQueues } from '../channels/annotation-queue.js';
import { rejected } from '../sending.js';
import type { Projects } from './projects.js';
import { type Target, targetOf } from './target.js';

export function langSmithQueues(
  client: LangSmithClient,
  projects: Projects,
  extendsRetention: boolean,
): AnnotationQueues<Target & { id: string }> {
  return {
    targetOf(run) {
      const target = targetOf(run);
      return { id: target.run_id ?? target.thread_id ?? run.row.id, ...target };
    },
    open: async (name) => client.api.idIn((await client.findQueue(name)) ?? (await client.createQueue({ name }))),
    async *members(queueId) {
      for await (const { item_type, run_id, thread_id } of client.queueItems.list(queueId))
        yield String(item_type === 'THREAD' ? thread_id : run_id);
    },
    async add(queueId, record) {
      const { id: _, project, ...target } = record.value;
      if (!target.run_id && !target.thread_id) return rejected('the row has no trace to review');
      const project_id = await projects.idOf(project);
      if (!project_id) return projects.postponeForProject(record, project);
      const entry = { item_type: target.run_id ? 'RUN' : 'THREAD', ...target, project_id };
      return client.queueItems.add(queueId, [entry], extendsRetention).then(
        () => undefined,
        (error) => projects.postponeForRun(record, error),
      );
    },
  };
}
