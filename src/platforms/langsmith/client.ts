import { Api, appendPath, ignoring, type Query, type RetryPolicy, route } from '../../http/api.js';
import { revealHeaders } from '../../http/settings.js';
import { asText, type Fields } from '../../lib/json.js';
import { type ClientOptions, readClientOptions } from '../connection.js';
import { findIn, paginate } from '../paging.js';
import { agentAuth } from './agent-auth.js';
import { type LangSmithConnection, langSmithConnection } from './connection.js';
import { LANGSMITH_LISTINGS as LISTINGS } from './listings.js';
import { QueueItems } from './queue-items.js';

export function createLangSmithClient(options: ClientOptions<LangSmithConnection> = {}): LangSmithClient {
  return new LangSmithClient(...readClientOptions(langSmithConnection, options));
}

const API_SUFFIX = /\/api(\/v1)?$/;

/** LangSmith's API. Filters, bodies and replies have LangSmith's own field names, and pass through unchanged. */
export class LangSmithClient {
  /** For routes with no method here. A path is relative to the endpoint, or to the host if it starts with `/api/`. */
  readonly api: Api;
  readonly queueItems: QueueItems;
  readonly agents: ReturnType<typeof agentAuth>;

  constructor(
    { endpoint, api_key, workspace_id, agents_endpoint, headers }: LangSmithConnection,
    retryPolicy: RetryPolicy,
  ) {
    const at = (urlOf: (path: string) => URL) =>
      new Api({
        name: 'LangSmith',
        urlOf,
        headers: {
          ...revealHeaders(headers),
          'x-api-key': api_key.reveal(),
          ...(workspace_id && { 'x-tenant-id': workspace_id }),
        },
        secrets: [api_key.reveal(), ...Object.values(revealHeaders(headers))],
        advice: {
          401: "Check api_key, and that endpoint is its workspace's region",
          403: "Check api_key, and that endpoint is its workspace's region. A key that spans workspaces needs workspace_id",
          404: 'Check the endpoint, and any name or id',
        },
        ...retryPolicy,
      });
    const base = endpoint.reveal();
    const controlPlane =
      agents_endpoint?.reveal() ??
      base.replace(/^(https:\/\/(?:\w+\.)?api)\.smith(?=\.langchain\.com(\/|$))/, '$1.host');
    this.api = at((path) => appendPath(base, path, path.startsWith('/api/') ? API_SUFFIX : undefined));
    this.queueItems = new QueueItems(this.api);
    this.agents = agentAuth(
      at((path) => appendPath(controlPlane, path, API_SUFFIX)),
      at((path) => appendPath(base, path, /(?<=\/api)\/v1$/)),
    );
  }

  /** Returns a tracing project's UUID, or undefined if it does not exist yet. Tries the v1 route, then v2. */
  async projectId(name: string): Promise<string | undefined> {
    const found = await findIn(paginate(this.api, '/sessions', LISTINGS.projects, { name }), name).catch((error) => {
      ignoring(404, 405, 410)(error);
      return findIn(paginate(this.api, '/api/v2/sessions', LISTINGS.projectsV2, { name }), name);
    });
    return found?.id;
  }

  /** Like `projectId`, for a workspace that has agents and environments instead of projects. */
  async agentProjectId(id: string, environment: string): Promise<string | undefined> {
    const query = { kind: 'AGENT', id, environment: environment.toUpperCase() };
    return asText((await this.api.get('/api/v1/sessions/resolutions', query).catch(ignoring(404)))?.session_id);
  }

  /** Creates an experiment, which is a project with a `reference_dataset_id`, and returns its UUID. */
  async createExperiment(experiment: Fields): Promise<string> {
    const created = await this.#create('/sessions', experiment).catch((error) => {
      ignoring(404, 405, 410)(error);
      return this.#create('/api/v2/sessions', { ...experiment, type: 'EXPERIMENT' });
    });
    return this.api.idIn(created, experiment.id);
  }

  datasets(filters?: Query) {
    return paginate(this.api, '/datasets', LISTINGS.datasets, filters);
  }

  async dataset(id: string) {
    return this.api.get(route`/datasets/${id}`);
  }

  findDataset(name: string) {
    return findIn(this.datasets({ name }), name);
  }

  createDataset(dataset: Fields) {
    return this.api.json('POST', '/datasets', dataset);
  }

  examples(filters?: Query) {
    return paginate(this.api, '/examples', LISTINGS.examples, filters);
  }

  async example(id: string, { as_of }: Query = {}) {
    return this.api.get(route`/examples/${id}`, { as_of });
  }

  createExample(example: Fields) {
    return this.#create('/examples', example);
  }

  async updateExample(id: string, changes: Fields) {
    return this.api.json('PATCH', route`/examples/${id}`, changes);
  }

  async deleteExample(id: string) {
    return this.api.json('DELETE', route`/examples/${id}`);
  }

  feedback(filters?: Query) {
    return paginate(this.api, '/feedback', LISTINGS.feedback, filters);
  }

  async getFeedback(id: string) {
    return this.api.get(route`/feedback/${id}`);
  }

  /** By default, LangSmith moves a trace with feedback to extended retention, at ten times the price. */
  createFeedback(feedback: Fields) {
    return this.#create('/feedback', { ...feedback, extend_trace_retention: feedback.extend_trace_retention ?? false });
  }

  async updateFeedback(id: string, changes: Fields) {
    return this.api.json('PATCH', route`/feedback/${id}`, changes);
  }

  async deleteFeedback(id: string) {
    return this.api.json('DELETE', route`/feedback/${id}`);
  }

  queues(filters?: Query) {
    return paginate(this.api, '/annotation-queues', LISTINGS.queues, filters);
  }

  async queue(id: string) {
    return this.api.get(route`/annotation-queues/${id}`);
  }

  findQueue(name: string) {
    return findIn(this.queues({ name }), name);
  }

  createQueue(queue: Fields) {
    return this.api.json('POST', '/annotation-queues', queue);
  }

  async updateQueue(id: string, changes: Fields) {
    return this.api.json('PATCH', route`/annotation-queues/${id}`, changes);
  }

  async deleteQueue(id: string) {
    return this.api.json('DELETE', route`/annotation-queues/${id}`);
  }

  /** If the body has an `id`, the request is safe to retry, and returns `{}` when that id already exists. */
  #create(path: string, body: Fields) {
    return this.api.json('POST', path, body, body.id == null ? {} : { isRepeatable: true, accepts: 409 });
  }
}
