import { type Api, ApiError, ignoring, type Query, route } from '../../http/api.js';
import type { Fields } from '../../lib/json.js';
import { paginate } from '../paging.js';
import { LANGSMITH_LISTINGS as LISTINGS } from './listings.js';

/** The items route lists only one status per request. */
const STATUSES = ['needs_my_review', 'needs_others_review', 'archived'];

const itemsOf = (queueId: string) => route`/api/v1/platform/annotation-queues/${queueId}/items`;
const runsOf = (queueId: string) => route`/annotation-queues/${queueId}/runs`;

/** The items in LangSmith's annotation queues. On a server without the items route, the older runs route is used. */
export class QueueItems {
  readonly #api: Api;
  #hasItemsRoute = false;

  constructor(api: Api) {
    this.#api = api;
  }

  /** Lists items of every status unless one is given. Each has its own `id`, and a `run_id` or a `thread_id`. */
  list(queueId: string, filters: Query = {}): AsyncIterable<Fields> {
    const { status } = filters;
    const lists = [status ?? STATUSES]
      .flat()
      .map((each) => paginate(this.#api, itemsOf(queueId), LISTINGS.queueItems, { ...filters, status: each }));
    return this.#listEither(queueId, lists, { ...filters, status: status === 'archived' ? 'completed' : status });
  }

  /** Takes `{item_type: "RUN", run_id, project_id, start_time}` or `{item_type: "THREAD", thread_id, project_id}`. */
  async add(queueId: string, items: readonly Fields[], extend_trace_retention = false): Promise<unknown> {
    const query = { extend_trace_retention };
    if (await this.#supportsItems(queueId)) return this.#api.json('POST', itemsOf(queueId), { items }, { query });
    if (items.some(({ run_id }) => run_id == null))
      throw new ApiError('this LangSmith server takes only runs in a queue, not threads', 'rejected');
    const runs = items.map(({ run_id, project_id, start_time }) => ({ run_id, session_id: project_id, start_time }));
    return this.#api.json('POST', runsOf(queueId), runs, { query });
  }

  /** `itemId` is the id of the queue item, not of its run. */
  async remove(queueId: string, itemId: string): Promise<unknown> {
    const older = runsOf(queueId) + route`/${itemId}`;
    if (!(await this.#supportsItems(queueId))) return this.#api.json('DELETE', older);
    return this.#api.json('POST', `${itemsOf(queueId)}/delete`, { item_ids: [itemId] }, { isRepeatable: true });
  }

  async *#listEither(queueId: string, lists: readonly AsyncIterable<Fields>[], older: Query): AsyncIterable<Fields> {
    if (await this.#supportsItems(queueId)) for (const list of lists) yield* list;
    else
      for await (const run of paginate(this.#api, runsOf(queueId), LISTINGS.queueRuns, older))
        yield { ...run, id: run.queue_run_id, item_type: 'RUN', run_id: run.id };
  }

  /** Probes with a GET, since a write's 404 may be about the run. Only success is cached: servers get upgraded. */
  async #supportsItems(queueId: string): Promise<boolean> {
    const query = { status: 'archived', page_size: 1 };
    this.#hasItemsRoute ||= Boolean(await this.#api.get(itemsOf(queueId), query).catch(ignoring(404, 405)));
    return this.#hasItemsRoute;
  }
}
