import { randomUUID } from 'node:crypto';
import { itemsOf } from '../otlp.js';
import { asOf, matching, notFound, startStandIn } from './stand-in.js';

const KEYS = { public_key: 'pk-lf-test', secret_key: 'sk-lf-very-secret' };
const badRequest = (message) => ({ status: 400, body: { message } });

function refusalOf({ name, value, dataType, traceId, sessionId, observationId, datasetRunId }) {
  const isValid = {
    NUMERIC: typeof value === 'number',
    BOOLEAN: value === 0 || value === 1,
    CATEGORICAL: typeof value === 'string',
    TEXT: typeof value === 'string' && value.length >= 1 && value.length <= 500,
  }[dataType];
  if (!name || !isValid) return 'invalid name or value';
  const hasOneTarget = [traceId, sessionId, datasetRunId].filter(Boolean).length === 1 && (traceId || !observationId);
  return hasOneTarget ? undefined : 'provide exactly one target';
}

function fits({ dataType, value }, config) {
  const { isArchived, minValue, maxValue, categories } = config ?? { isArchived: true };
  if (isArchived || config.dataType !== dataType) return false;
  if (dataType === 'CATEGORICAL') return categories.some(({ label }) => label === value);
  return !(value < (minValue ?? -Infinity) || value > (maxValue ?? Infinity));
}

function byPage(records, query) {
  const [page, limit] = [Number(query.get('page') ?? 1), Number(query.get('limit') ?? 50)];
  if (limit > 100) return badRequest('limit');
  const meta = { page, limit, totalItems: records.length, totalPages: Math.ceil(records.length / limit) };
  return { body: { data: records.slice((page - 1) * limit, page * limit), meta } };
}

function byCursor(records, query, maxLimit = 100) {
  const [from, limit] = [Number(query.get('cursor')?.slice('at+'.length) ?? 0), Number(query.get('limit') ?? 50)];
  if (limit > maxLimit) return badRequest('limit');
  const cursor = from + limit < records.length ? `at+${from + limit}` : undefined;
  return { body: { data: records.slice(from, from + limit), meta: { cursor } } };
}

/** Starts a mock Langfuse, which behaves as Langfuse's source and documentation describe. */
export async function startLangfuse() {
  const stored = new Map();
  const seenEvents = new Set();
  const itemVersions = [];
  const state = {
    mistakes: [],
    keys: { ...KEYS },
    version: '4.60.0',
    now: '2026-06-01T00:00:00.000Z',
    /** A test replaces this to fail single scores of a batch, by returning an HTTP status for them. */
    failing: () => undefined,
    deletionsLeft: 50,
    spans: [],
    observations: [],
    experiments: [],
    prompts: [],
    datasets: [],
    configs: [],
    queues: [],
    queueItems: [],
    assignments: new Set(),
    scores: () => [...stored.values()],
    items: (version) => asOf(itemVersions, version),
    putItem(item) {
      const { id = randomUUID() } = item;
      itemVersions.push({
        status: 'ACTIVE',
        ...state.items().find((each) => each.id === id),
        ...item,
        id,
        writtenAt: state.now,
      });
      return { id };
    },
  };

  const store = (score, timestamp) => {
    const config = state.configs.find(({ id }) => id === score.configId);
    if (!score.id || (score.configId && !fits(score, config)))
      return state.mistakes.push(`dropped silently: ${score.name}`);
    if (!/(Z|[+-]\d\d:\d\d)$/.test(timestamp)) state.mistakes.push('a timestamp with no zone');
    const name = config?.name ?? score.name;
    const key = [timestamp.slice(0, 10), name, score.id].join();
    const first = stored.get(key);
    if (first?.latest > timestamp) return undefined;
    return stored.set(key, { ...score, name, timestamp: first?.timestamp ?? timestamp, latest: timestamp });
  };
  const oversized = ({ bytes }, scores) => {
    if (scores.length > 100 || (scores.length > 1 && bytes.length >= 1e6)) state.mistakes.push('a batch is too large');
    return bytes.length > 4.5e6 ? { status: 413 } : undefined;
  };
  const create = (list, body) => ({ body: list[list.push({ id: randomUUID(), ...body }) - 1] });
  const one = (list, id, changes = {}) => {
    const found = list.find((each) => each.id === id);
    return found && { body: Object.assign(found, changes) };
  };
  const inQueue = (handle) => (call, id, item) => one(state.queues, id) && handle(call, id, item);
  const experiments = ({ query }) =>
    query.has('fromStartTime') ? byCursor(state.experiments, query) : badRequest('fromStartTime');

  const routes = {
    'GET /health': () => ({ body: { status: 'OK', version: state.version } }),
    'GET /projects': () => ({ body: { data: [{ id: 'p', name: 'Support' }] } }),
    'POST /ingestion': (call) => {
      const tooLarge = oversized(call, call.body.batch);
      if (tooLarge) return tooLarge;
      const results = call.body.batch.map(({ id, type, timestamp, body }) => {
        const message = type === 'score-create' ? refusalOf(body) : 'only scores';
        const status = message ? 400 : (state.failing(body) ?? 201);
        if (status === 201 && seenEvents.size < seenEvents.add(id).size) store(body, timestamp);
        return status === 201 ? { id, status } : { id, status, message: message ?? 'It failed' };
      });
      const having = (isStored) => results.filter(({ status }) => (status === 201) === isStored);
      return { status: 207, body: { successes: having(true), errors: having(false) } };
    },
    'POST /scores': (call) => {
      const good = call.body.filter((score) => !refusalOf(score) && !state.failing(score));
      for (const score of good) store(score, score.timestamp ?? state.now);
      const rejected = call.body.length - good.length;
      const partly = { status: 207, body: { accepted: good.length, rejected, errors: [{ message: 'It failed' }] } };
      return oversized(call, call.body) ?? (rejected > 0 ? partly : { status: 202, body: { message: 'Accepted' } });
    },
    'DELETE /scores/:id': (_, id) => {
      if (state.deletionsLeft-- <= 0) return { status: 429, headers: { 'retry-after': '80000' }, body: {} };
      for (const [key, score] of stored) if (score.id === id) stored.delete(key);
      return { status: 204, body: '' };
    },
    'POST /otel/v1/traces': ({ headers, body, bytes }) => {
      if (headers['x-langfuse-ingestion-version'] !== '4') state.mistakes.push('spans would be ten minutes late');
      if (bytes.length > 5e6) return { status: 413 };
      state.spans.push(...itemsOf(body));
      return {};
    },
    'GET /v3/scores': ({ query }) => {
      const shown = state.scores().filter(matching(query, 'name', 'traceId'));
      const withSubject = query.get('fields')?.includes('subject');
      return byCursor(
        shown.map(({ id, name, value, traceId }) => ({
          id,
          name,
          value,
          subject: withSubject ? { kind: 'trace', id: traceId } : undefined,
        })),
        query,
      );
    },
    'GET /v2/observations': ({ query }) => byCursor(state.observations.filter(matching(query, 'type')), query, 1000),
    'GET /experiments': experiments,
    'GET /experiment-items': experiments,
    'GET /v2/prompts': ({ query }) => byPage(state.prompts, query),
    'GET /v2/prompts/:name': ({ query }, name) => ({ body: { name, version: Number(query.get('version') ?? 1) } }),
    'GET /v2/datasets': ({ query }) => byPage(state.datasets, query),
    'GET /v2/datasets/:name': (_, name) => one(state.datasets, state.datasets.find((each) => each.name === name)?.id),
    'POST /v2/datasets': ({ body }) =>
      one(state.datasets, state.datasets.find(({ name }) => name === body.name)?.id) ?? create(state.datasets, body),
    'GET /dataset-items': ({ query }) =>
      byPage(state.items(query.get('version')).filter(matching(query, 'datasetName')), query),
    'POST /dataset-items': ({ body }) => {
      if (!state.datasets.some(({ name }) => name === body.datasetName)) return notFound;
      const isElsewhere = state
        .items()
        .some(({ id, datasetName }) => id === body.id && datasetName !== body.datasetName);
      return isElsewhere || body.id?.length > 255 ? badRequest('the id is taken') : { body: state.putItem(body) };
    },
    'GET /score-configs': ({ query }) => byPage(state.configs, query),
    'POST /score-configs': ({ body }) => create(state.configs, { isArchived: false, ...body }),
    'GET /score-configs/:id': (_, id) => one(state.configs, id),
    'PATCH /score-configs/:id': ({ body }, id) => one(state.configs, id, body),
    'GET /annotation-queues': ({ query }) => byPage(state.queues, query),
    'POST /annotation-queues': ({ body }) =>
      state.queues.some(({ name }) => name === body.name) ? badRequest('exists') : create(state.queues, body),
    'GET /annotation-queues/:id': (_, id) => one(state.queues, id),
    'GET /annotation-queues/:id/items': inQueue(({ query }, id) =>
      byPage(state.queueItems.filter(({ queueId }) => queueId === id).filter(matching(query, 'status')), query),
    ),
    'POST /annotation-queues/:id/items': inQueue(({ body }, queueId) =>
      create(state.queueItems, { queueId, status: 'PENDING', ...body }),
    ),
    'GET /annotation-queues/:id/items/:item': inQueue((_, __, item) => one(state.queueItems, item)),
    'PATCH /annotation-queues/:id/items/:item': inQueue(({ body }, _, item) => one(state.queueItems, item, body)),
    'DELETE /annotation-queues/:id/items/:item': inQueue((_, __, item) => {
      state.queueItems = state.queueItems.filter(({ id }) => id !== item);
      return { body: { success: true } };
    }),
    'POST /annotation-queues/:id/assignments': inQueue(({ body }) => state.assignments.add(body.userId) && { body }),
    'DELETE /annotation-queues/:id/assignments': inQueue(({ body }) => ({
      body: { success: state.assignments.delete(body.userId) },
    })),
  };
  const refusal = ({ route, headers }) => {
    const isKnown = headers.authorization === `Basic ${btoa(`${state.keys.public_key}:${state.keys.secret_key}`)}`;
    return isKnown || route === 'GET /health'
      ? undefined
      : { status: 401, body: { message: `Bad ${headers.authorization}` } };
  };
  const langfuse = await startStandIn('langfuse', {
    prefix: /^\/api\/public/,
    pathOf: (path) => path,
    refusal,
    routes,
    state,
  });
  return Object.assign(langfuse, {
    settings: { endpoint: langfuse.url, ...KEYS },
    variables: {
      LANGFUSE_BASE_URL: langfuse.url,
      LANGFUSE_PUBLIC_KEY: KEYS.public_key,
      LANGFUSE_SECRET_KEY: KEYS.secret_key,
    },
  });
}
