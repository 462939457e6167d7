import { Api, appendPath, type Query, type RetryPolicy, route } from '../../http/api.js';
import { revealHeaders } from '../../http/settings.js';
import { SetupError } from '../../lib/errors.js';
import type { Fields } from '../../lib/json.js';
import { type ClientOptions, readClientOptions } from '../connection.js';
import { findIn, paginate } from '../paging.js';
import { type LangfuseConnection, langfuseConnection } from './connection.js';
import { LANGFUSE_LISTINGS as LISTINGS } from './listings.js';

export function createLangfuseClient(options: ClientOptions<LangfuseConnection> = {}): LangfuseClient {
  return new LangfuseClient(...readClientOptions(langfuseConnection, options));
}

/** Langfuse's public API. Filters, bodies and replies have Langfuse's own field names, and pass through unchanged. */
export class LangfuseClient {
  /** Use this for routes that have no method here. Paths are relative to `/api/public`. */
  readonly api: Api;

  constructor({ endpoint, public_key, secret_key, headers }: LangfuseConnection, retryPolicy: RetryPolicy) {
    const basic = Buffer.from(`${public_key.reveal()}:${secret_key.reveal()}`).toString('base64');
    this.api = new Api({
      name: 'Langfuse',
      urlOf: (path) => appendPath(endpoint.reveal(), `/api/public${path}`, /\/api\/public(\/.*)?$/),
      headers: { ...revealHeaders(headers), authorization: `Basic ${basic}` },
      secrets: [secret_key.reveal(), basic, ...Object.values(revealHeaders(headers))],
      advice: {
        401: "Check public_key and secret_key, and that endpoint is their project's region",
        403: "The keys may not do this, or the plan's usage is spent",
        404: 'Check the endpoint, and any name or id',
      },
      ...retryPolicy,
    });
  }

  scores(filters?: Query) {
    return paginate(this.api, '/v3/scores', LISTINGS.scores, filters);
  }

  async deleteScore(id: string) {
    return this.api.json('DELETE', route`/scores/${id}`);
  }

  observations(filters?: Query) {
    return paginate(this.api, '/v2/observations', LISTINGS.observations, filters);
  }

  experiments(filters: Query) {
    return paginate(this.api, '/experiments', LISTINGS.experiments, filters);
  }

  experimentItems(filters: Query) {
    return paginate(this.api, '/experiment-items', LISTINGS.experimentItems, filters);
  }

  datasets(filters?: Query) {
    return paginate(this.api, '/v2/datasets', LISTINGS.datasets, filters);
  }

  async dataset(name: string) {
    return this.api.get(route`/v2/datasets/${name}`);
  }

  createDataset(dataset: Fields) {
    return this.api.json('POST', '/v2/datasets', dataset, { isRepeatable: true });
  }

  datasetItems(filters?: Query) {
    return paginate(this.api, '/dataset-items', LISTINGS.datasetItems, filters);
  }

  /** Creates an item, or replaces the existing item with the same `id`. */
  putDatasetItem(item: Fields) {
    return this.api.json('POST', '/dataset-items', item, { isRepeatable: item.id != null });
  }

  /** Lists prompts' names, versions and labels. Use `prompt` to get a version's text. */
  prompts(filters?: Query) {
    return paginate(this.api, '/v2/prompts', LISTINGS.prompts, filters);
  }

  /** Without `version` or `label`, Langfuse returns the version labelled `production`. */
  async prompt(name: string, { version, label }: Query = {}) {
    return this.api.get(route`/v2/prompts/${name}`, { version, label });
  }

  scoreConfigs(filters?: Query) {
    return paginate(this.api, '/score-configs', LISTINGS.scoreConfigs, filters);
  }

  async scoreConfig(id: string) {
    return this.api.get(route`/score-configs/${id}`);
  }

  /** Throws if the name is taken, because Langfuse would create a duplicate and configs cannot be deleted. */
  async createScoreConfig(config: Fields) {
    for await (const { id, name, isArchived } of this.scoreConfigs()) {
      if (name === config.name && !isArchived)
        throw new SetupError(`Score config ${id} has that name already. Update it, or archive it first`);
    }
    return this.api.json('POST', '/score-configs', config);
  }

  async updateScoreConfig(id: string, changes: Fields) {
    return this.api.json('PATCH', route`/score-configs/${id}`, changes);
  }

  archiveScoreConfig(id: string) {
    return this.updateScoreConfig(id, { isArchived: true });
  }

  queues(filters?: Query) {
    return paginate(this.api, '/annotation-queues', LISTINGS.queues, filters);
  }

  async queue(id: string) {
    return this.api.get(route`/annotation-queues/${id}`);
  }

  findQueue(name: string) {
    return findIn(this.queues(), name);
  }

  createQueue(queue: Fields) {
    return this.api.json('POST', '/annotation-queues', queue);
  }

  queueItems(queueId: string, filters?: Query) {
    return paginate(this.api, route`/annotation-queues/${queueId}/items`, LISTINGS.queueItems, filters);
  }

  async queueItem(queueId: string, itemId: string) {
    return this.api.get(route`/annotation-queues/${queueId}/items/${itemId}`);
  }

  /** Every call adds another item, so a request whose reply was lost is not retried. */
  async addQueueItem(queueId: string, item: Fields) {
    return this.api.json('POST', route`/annotation-queues/${queueId}/items`, item);
  }

  /** This is the only way to complete an item. evalcol calls it only when the user asks. */
  async updateQueueItem(queueId: string, itemId: string, changes: Fields) {
    return this.api.json('PATCH', route`/annotation-queues/${queueId}/items/${itemId}`, changes);
  }

  async removeQueueItem(queueId: string, itemId: string) {
    return this.api.json('DELETE', route`/annotation-queues/${queueId}/items/${itemId}`);
  }

  async assign(queueId: string, userId: string) {
    return this.api.json('POST', route`/annotation-queues/${queueId}/assignments`, { userId }, { isRepeatable: true });
  }

  async unassign(queueId: string, userId: string) {
    return this.api.json('DELETE', route`/annotation-queues/${queueId}/assignments`, { userId });
  }
}
