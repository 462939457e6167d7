import { randomUUID } from 'node:crypto';
import { itemsOf, toDocument } from '../otlp.js';
import { asOf, matching, notFound, startStandIn } from './stand-in.js';

const API_KEY = 'lsv2_very_secret';
export const PROJECT = { id: '11111111-2222-4333-8444-555555555555', name: 'support' };

export const runIdOf = (spanId) => `00000000-0000-0000-${spanId.slice(0, 4)}-${spanId.slice(4)}`;

const unprocessable = (detail) => ({ status: 422, body: { detail } });
const conflict = { status: 409, body: { detail: 'It exists' } };

function byOffset(records, query) {
  const [offset, limit] = [Number(query.get('offset') ?? 0), Number(query.get('limit') ?? 100)];
  return limit > 100 ? unprocessable('limit') : { body: records.slice(offset, offset + limit) };
}

function byCursor(records, query) {
  const [from, size] = [Number(query.get('cursor') ?? 0), Number(query.get('page_size') ?? 20)];
  return {
    body: {
      items: records.slice(from, from + size),
      next_cursor: from + size < records.length ? String(from + size) : null,
    },
  };
}

/**
 * Starts a mock LangSmith, which behaves as LangSmith's documentation and SDKs describe. Where those are silent, the test
 * chooses: `repeats` is the response to a known id (`conflict` or `upsert`), and `age` is which generation of routes
 * exists (`old`, `both` or `new`).
 */
export async function startLangSmith({ repeats = 'conflict', age = 'both', workspace, checksRuns = false } = {}) {
  const exampleVersions = [];
  const state = {
    mistakes: [],
    key: API_KEY,
    now: '2026-06-01T00:00:00.000Z',
    projects: [PROJECT],
    /** Maps a run's id to its project's id. */
    runs: new Map(),
    spans: [],
    feedback: [],
    datasets: [],
    queues: [],
    queueItems: [],
    connections: [],
    tokens: [],
    extendsRetention: false,
    examples: (time) => asOf(exampleVersions, time).filter(({ isDeleted }) => !isDeleted),
    putExample(example) {
      const { id = randomUUID() } = example;
      const merged = { ...state.examples().find((each) => each.id === id), ...example, id };
      exampleVersions.push({
        ...merged,
        metadata: { dataset_split: ['base'], ...merged.metadata },
        writtenAt: state.now,
      });
      return { body: merged };
    },
  };

  const find = (list, id) => state[list].find((each) => each.id === id);
  const create = (list, body) => ({ body: state[list][state[list].push({ id: randomUUID(), ...body }) - 1] });
  const remove = (list, id) =>
    find(list, id) && state[list].splice(state[list].indexOf(find(list, id)), 1) && { status: 204, body: '' };
  const byId = (path, list) => ({
    [`GET ${path}/:id`]: (_, id) => find(list, id) && { body: find(list, id) },
    [`PATCH ${path}/:id`]: ({ body }, id) => find(list, id) && { body: Object.assign(find(list, id), body) },
    [`DELETE ${path}/:id`]: (_, id) => remove(list, id),
  });
  const byName = (path, list) => ({
    [`GET ${path}`]: ({ query }) => byOffset(state[list].filter(matching(query, 'name')), query),
    [`POST ${path}`]: ({ body }) =>
      state[list].some(({ name }) => name === body.name) ? conflict : create(list, body),
    ...byId(path, list),
  });
  const projectNamed = (name) => state.projects.find((each) => each.name === name);
  const lacksRun = (run, project) => checksRuns && run && state.runs.get(run) !== project;
  const addToQueue = (queue_id, query, items) => {
    state.extendsRetention ||= query.get('extend_trace_retention') !== 'false';
    if (!find('queues', queue_id) || items.some(({ run_id, project_id }) => lacksRun(run_id, project_id)))
      return notFound;
    return { body: items.map((item) => create('queueItems', { queue_id, status: 'needs_my_review', ...item }).body) };
  };
  const inQueue = (id, query) =>
    state.queueItems.filter(({ queue_id }) => queue_id === id).filter(matching(query, 'status'));
  const connections = (path) => ({
    [`GET ${path}`]: (_, agent) => ({ body: { data: state.connections.filter(({ agent_id }) => agent_id === agent) } }),
    [`POST ${path}`]: ({ body }, agent_id) => ({ ...create('connections', { agent_id, ...body }), status: 201 }),
    [`DELETE ${path}/:id`]: (_, __, id) => remove('connections', id),
  });

  const older = {
    'POST /sessions': ({ body }) => (projectNamed(body.name) ? conflict : create('projects', body)),
    'GET /sessions': ({ query }) => byOffset(state.projects.filter(matching(query, 'name')), query),
    'GET /annotation-queues/:id/runs': ({ query }, id) =>
      find('queues', id) &&
      byOffset(
        inQueue(id, query).map((item) => ({ id: item.run_id, queue_run_id: item.id })),
        query,
      ),
    'POST /annotation-queues/:id/runs': ({ body, query }, id) =>
      addToQueue(
        id,
        query,
        body.map(({ session_id, ...run }) => ({ ...run, project_id: session_id })),
      ),
    'DELETE /annotation-queues/:id/runs/:item': (_, __, item) => remove('queueItems', item),
  };
  const newer = {
    'POST /api/v2/sessions': ({ body }) => (body.type ? create('projects', body) : unprocessable('type')),
    'GET /api/v2/sessions': ({ query }) => byCursor(state.projects.filter(matching(query, 'name')), query),
    'GET /sessions/resolutions': ({ query }) => {
      const project = projectNamed(
        `lrn:agents/${query.get('id')}/environments/${query.get('environment').toLowerCase()}`,
      );
      return project && { body: { session_id: project.id } };
    },
    'GET /platform/annotation-queues/:id/items': ({ query }, id) =>
      query.has('status') ? find('queues', id) && byCursor(inQueue(id, query), query) : unprocessable('status'),
    'POST /platform/annotation-queues/:id/items': ({ body, query }, id) => addToQueue(id, query, body.items),
    'POST /platform/annotation-queues/:id/items/delete': ({ body }) => remove('queueItems', body.item_ids[0]),
  };
  const routes = {
    ...(age !== 'new' && older),
    ...(age !== 'old' && newer),
    'POST /otel/v1/traces': ({ headers, bytes }) => {
      const agent = headers['langsmith-agent-id'];
      if (agent && (headers['langsmith-project'] || !headers['langsmith-agent-environment'])) return { status: 400 };
      const own = agent
        ? `lrn:agents/${agent}/environments/${headers['langsmith-agent-environment']}`
        : Buffer.from(headers['langsmith-project'], 'latin1').toString();
      for (const span of itemsOf(toDocument({ signal: 'traces', body: bytes }))) {
        const attribute = (key) => span.attributes?.find((each) => each.key === key)?.value.stringValue;
        const name = attribute('langsmith.trace.session_name') ?? own;
        const project = projectNamed(name) ?? create('projects', { name }).body;
        state.runs.set(attribute('langsmith.span.id') ?? runIdOf(span.spanId), project.id);
        state.spans.push(span);
      }
      return { headers: { 'content-type': 'application/x-protobuf' }, body: '' };
    },
    'POST /feedback': ({ body }) => {
      const { id, score, run_id, trace_id, session_id, address, feedback_thread_id } = body;
      if (typeof score === 'string' || Math.abs(score) > 99_999.9999) return unprocessable('score is out of range');
      if (typeof score === 'number' && Number(score.toFixed(4)) !== score)
        state.mistakes.push('a score would be rounded');
      if (!session_id && !address) state.mistakes.push('feedback with no project');
      if (feedback_thread_id && (run_id || trace_id)) state.mistakes.push('feedback on both a thread and a run');
      state.extendsRetention ||= body.extend_trace_retention !== false;
      if (lacksRun(run_id, session_id ?? projectNamed(address)?.id)) return notFound;
      if (!find('feedback', id)) return create('feedback', body);
      return repeats === 'conflict' ? conflict : { body: Object.assign(find('feedback', id), body) };
    },
    'GET /feedback': ({ query }) => byOffset(state.feedback.filter(matching(query, 'key')), query),
    ...byId('/feedback', 'feedback'),
    ...byName('/datasets', 'datasets'),
    ...byName('/annotation-queues', 'queues'),
    'GET /examples': ({ query }) =>
      byOffset(
        state.examples(query.get('as_of')).filter(({ dataset_id }) => dataset_id === query.get('dataset')),
        query,
      ),
    'GET /examples/:id': (_, id) => ({ body: state.examples().find((each) => each.id === id) }),
    'POST /examples': ({ body }) => {
      if (!find('datasets', body.dataset_id)) return notFound;
      if ([body.inputs, body.outputs ?? {}].some((each) => typeof each !== 'object' || Array.isArray(each)))
        return unprocessable('not an object');
      return repeats === 'conflict' && state.examples().some(({ id }) => id === body.id)
        ? conflict
        : state.putExample(body);
    },
    'PATCH /examples/:id': ({ body }, id) => state.putExample({ ...body, id }),
    'DELETE /examples/:id': (_, id) => state.putExample({ id, isDeleted: true }),
    ...connections('/v2/auth/agents/:agent/connections'),
    ...connections('/v1/fleet/agents/:agent/connections'),
    'GET /v1/fleet/auth-tokens': ({ query }) => byCursor(state.tokens, query),
    ...byId('/v1/fleet/auth-tokens', 'tokens'),
  };
  const refusal = ({ headers }) => {
    if (headers['x-api-key'] !== state.key)
      return { status: 403, body: { detail: `Forbidden: ${headers['x-api-key']}` } };
    return headers['x-tenant-id'] === workspace
      ? undefined
      : { status: 403, body: { error: 'org_scoped_key_requires_workspace' } };
  };
  // The cloud serves its v1 routes with and without their prefix.
  const pathOf = (path) => (/^\/(api|v\d)\//.test(path) ? path.replace(/^\/api(?=\/v1\/fleet)/, '') : `/api/v1${path}`);
  const langSmith = await startStandIn('langsmith', { prefix: /^\/api\/v1/, pathOf, refusal, routes, state });
  return Object.assign(langSmith, {
    settings: { endpoint: langSmith.url, api_key: API_KEY },
    variables: { LANGSMITH_ENDPOINT: langSmith.url, LANGSMITH_API_KEY: API_KEY },
  });
}
