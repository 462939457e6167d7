import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createLangfuseClient, createLangSmithClient, IncompleteExport } from '../../src/index.js';
import { LANGFUSE_LISTINGS } from '../../src/platforms/langfuse/listings.js';
import { LANGSMITH_LISTINGS } from '../../src/platforms/langsmith/listings.js';
import { breaches, hasContract } from '../support/platforms/contracts.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { PROJECT, startLangSmith } from '../support/platforms/langsmith.js';
import { losesReply, tooMany } from '../support/platforms/stand-in.js';

const SINCE = '2026-01-01T00:00:00Z';
const RUN = '00000000-0000-0000-0000-000000000001';
const records = (count, fields) => Array.from({ length: count }, (_, at) => ({ id: `id-${at}`, ...fields }));
const page = (data, meta) => () => ({ body: { data, meta } });

async function all(items) {
  const found = [];
  for await (const item of items) found.push(item);
  return found;
}

/** A client's waits take no time, and are noted. Its timeouts never fire. */
async function connect(start, create, options) {
  const server = await start(options);
  const waits = [];
  const timeout = 123_456;
  const after = (ms, callback) => {
    if (ms !== timeout) setImmediate(callback, waits.push(ms));
    return () => {};
  };
  return {
    server,
    waits,
    client: create({ ...server.settings, timeout, clock: { now: () => 0, date: () => 0, after } }),
  };
}
const langfuse = () => connect(startLangfuse, createLangfuseClient);
const langSmith = (options) => connect(startLangSmith, createLangSmithClient, options);

test.each([
  [0, [1000, 2000, 7000]],
  [1, [500, 1000, 7000]],
])("at a jitter of %i, the backoff doubles and a server's Retry-After is not shortened", async (jitter, expected) => {
  const random = vi.spyOn(Math, 'random').mockReturnValue(jitter);
  onTestFinished(() => random.mockRestore());
  const { server, client, waits } = await langfuse();
  const unavailable = () => ({ status: 503 });
  server.next(/projects/, unavailable, unavailable, tooMany(7));
  await client.api.get('/projects');
  expect(waits).toEqual(expected);
});

describe('paging', () => {
  test('a cursor is followed past short and empty pages and a rate limit, with the same filters', async () => {
    const { server, client, waits } = await langfuse();
    server.observations = records(3, { type: 'TOOL' });
    server.next(/observations/, page([], { cursor: 'at+0' }), tooMany(7));
    expect(
      await all(client.observations({ type: 'TOOL', environment: ['a', 'b'], fields: ['core', 'io'], limit: 2 })),
    ).toEqual(server.observations);
    const filters = 'fields=core%2Cio&type=TOOL&environment=a&environment=b&limit=2';
    expect(server.calls().map(({ query }) => String(query))).toEqual(
      ['', '&cursor=at%2B0', '&cursor=at%2B0', '&cursor=at%2B2'].map((cursor) => filters + cursor),
    );
    expect(waits).toEqual([7000]);
  });

  test.each([0, 1, 100, 101, 250])('a list of %i is whole by page and by offset', async (count) => {
    for (const { server, client } of [await langfuse(), await langSmith()]) {
      server.datasets = records(count);
      expect(await all(client.datasets())).toEqual(server.datasets);
    }
  });

  test('an item that is added meanwhile shows no other twice', async () => {
    const { server, client } = await langfuse();
    server.datasets = records(4);
    server.next(/datasets/, (carryOut) => [carryOut(), server.datasets.unshift({ id: 'new' })][0]);
    expect(await all(client.datasets({ limit: 2 }))).toEqual(records(4));
  });

  const meta = (number, totalItems = 4) => ({ page: number, limit: 2, totalItems, totalPages: 2 });
  const [first, second] = [records(2), records(4).slice(2)];
  test.each([
    ['scores', /cursor twice/, [page(first, { cursor: 'a' }), page([], { cursor: 'b' }), page([], { cursor: 'a' })]],
    ['scores', /malformed/, [page(first, { cursor: 'a' }), page(undefined, {})]],
    ['scores', /malformed/, [page(first, { cursor: 7 })]],
    ['scores', /malformed/, [page(first)]],
    ['scores', /malformed/, [page([null], {})]],
    ['scores', /malformed/, [page(first, meta(1))]],
    ['datasets', /page 2 was asked for, and page 1 came/, [page(first, meta(1)), page(first, meta(1))]],
    ['datasets', /malformed/, [page(first, { cursor: 'a' })]],
    ['datasets', /page 1 of 2 is empty/, [page([], meta(1))]],
    ['datasets', /a page twice/, [page(first, meta(1)), page(first, meta(2))]],
    ['datasets', /deleted meanwhile/, [page(first, meta(1)), page(second.slice(1), meta(2, 3))]],
    ['datasets', /said that there are 4/, [page(first, meta(1)), page(second.slice(1), meta(2))]],
  ])('%s ends in an incomplete export: %s (%#)', async (list, cause, pages) => {
    const { server, client } = await langfuse();
    server.next(/GET/, ...pages);
    const error = await all(client[list]({ limit: 2 })).catch((thrown) => thrown);
    expect([error instanceof IncompleteExport, error.message]).toEqual([true, expect.stringMatching(cause)]);
  });

  test('a deletion that shifts the offsets ends in an incomplete export', async () => {
    const { server, client } = await langSmith();
    server.datasets = records(6);
    server.next(/datasets/, (carryOut) => [structuredClone(carryOut()), server.datasets.shift()][0]);
    await expect(all(client.datasets({ limit: 3 }))).rejects.toThrow(/deleted meanwhile/);
  });

  test('a server that ignores the offset ends in an incomplete export', async () => {
    const { server, client } = await langSmith();
    server.next(/GET/, ...Array(2).fill(() => ({ body: first })));
    await expect(all(client.feedback({ limit: 2 }))).rejects.toThrow(/incomplete after 2 record.*a page twice/);
  });

  test.each([
    ['scores', { page: 2 }, /paged by cursor, not by page/],
    ['datasetItems', { cursor: 'a' }, /paged by page, not by cursor/],
    ['prompts', { page: 0 }, /whole number from 1/],
    ['scores', { limit: 101 }, /from 1 to 100/],
    ['scores', { trace_id: 'a' }, /Did you mean "traceId"/],
    ['scores', { name: '' }, /is empty/],
    ['observations', { traceId: 'a', filter: '[]' }, /overrides "traceId"/],
    ['experiments', {}, /"fromStartTime" is required/],
    ['datasetItems', { version: SINCE }, /needs "datasetName"/],
  ])('%s with %j is refused before any request', async (list, filters, message) => {
    const { server, client } = await langfuse();
    expect(() => client[list](filters)).toThrow(message);
    expect(server.requests).toEqual([]);
  });
});

describe('an id in a path', () => {
  test('is one segment', async () => {
    const { server, client } = await langfuse();
    server.datasets.push({ id: 'd', name: '../a b/ü?#%2e' });
    expect(await client.dataset('../a b/ü?#%2e')).toEqual(server.datasets[0]);
    expect(server.requests[0].url).toBe('/api/public/v2/datasets/..%2Fa%20b%2F%C3%BC%3F%23%252e');
  });

  test.each(['', '.', '..', undefined])('is refused locally when it is %j', async (id) => {
    const [fuse, smith] = [await langfuse(), await langSmith()];
    const calls = [
      () => fuse.client.archiveScoreConfig(id),
      () => fuse.client.removeQueueItem('q', id),
      () => fuse.client.queueItems(id),
      () => fuse.client.prompt(id),
      () => smith.client.deleteExample(id),
      () => smith.client.queueItems.remove('q', id),
      () => smith.client.queueItems.add(id, []),
      () => smith.client.agents.disconnect('a', id),
      () => smith.client.agents.deleteToken(id),
    ];
    for (const call of calls) await expect(async () => call()).rejects.toThrow(/not empty, "." or ".."/);
    expect([...fuse.server.requests, ...smith.server.requests]).toEqual([]);
  });
});

describe('Langfuse', () => {
  test('experiments and their items come with their inputs and scores', async () => {
    const { server, client } = await langfuse();
    server.experiments = records(101);
    for (const list of ['experiments', 'experimentItems'])
      expect(await all(client[list]({ fromStartTime: SINCE }))).toHaveLength(101);
    expect(server.calls(/items/)[1].query.get('fields').split(',')).toEqual(expect.arrayContaining(['io', 'scores']));
  });

  test('a score config is made once, updated with null and false as given, and archived', async () => {
    const { server, client } = await langfuse();
    const config = { name: 'tone', dataType: 'NUMERIC', maxValue: 1 };
    const { id } = await client.createScoreConfig(config);
    await expect(client.createScoreConfig(config)).rejects.toThrow(/has that name already/);
    expect(await client.archiveScoreConfig(id)).toMatchObject({ isArchived: true });
    await client.updateScoreConfig(id, { isArchived: false, maxValue: null, name: undefined });
    expect(server.calls(/PATCH/)[1].raw).toBe('{"isArchived":false,"maxValue":null}');
    expect(await client.scoreConfig(id)).toMatchObject({ name: 'tone', maxValue: null });
  });

  test('an item of a queue is complete only when the caller says so', async () => {
    const { server, client } = await langfuse();
    const queue = await client.createQueue({ name: 'Review', scoreConfigIds: ['c'] });
    const item = await client.addQueueItem(queue.id, { objectId: 't', objectType: 'TRACE' });
    await client.assign(queue.id, 'ada');
    expect([
      await client.queue(queue.id),
      await all(client.queueItems(queue.id, { status: 'PENDING' })),
      [...server.assignments],
    ]).toEqual([queue, [item], ['ada']]);
    await client.updateQueueItem(queue.id, item.id, { status: 'COMPLETED' });
    expect(await client.queueItem(queue.id, item.id)).toMatchObject({ status: 'COMPLETED' });
    await client.removeQueueItem(queue.id, item.id);
    await client.unassign(queue.id, 'ada');
    expect([server.queueItems, server.assignments.size]).toEqual([[], 0]);
  });

  test('a call that adds something is not repeated when its reply is lost', async () => {
    const { server, client } = await langfuse();
    server.queues.push({ id: 'q' });
    server.next(/POST/, losesReply);
    await expect(client.addQueueItem('q', { objectId: 't', objectType: 'TRACE' })).rejects.toMatchObject({
      isInDoubt: true,
    });
    expect(server.queueItems).toHaveLength(1);
  });
});

describe('LangSmith', () => {
  test('examples are read as they were at as_of', async () => {
    const { server, client } = await langSmith();
    const { id: dataset } = await client.createDataset({ name: 'Golden' });
    const { id } = await client.createExample({ dataset_id: dataset, inputs: { a: 1 }, outputs: { b: 1 } });
    server.now = '2026-07-01T00:00:00Z';
    await client.updateExample(id, { outputs: null });
    expect([await client.dataset(dataset), await client.example(id)]).toMatchObject([
      { name: 'Golden' },
      { outputs: null },
    ]);
    await client.deleteExample(id);
    expect(await all(client.examples({ dataset }))).toEqual([]);
    expect(await all(client.examples({ dataset, as_of: '2026-06-15T00:00:00Z' }))).toMatchObject([
      { outputs: { b: 1 } },
    ]);
  });

  test('feedback is made without extending retention, changed and deleted', async () => {
    const { server, client } = await langSmith();
    const { id } = await client.createFeedback({ key: 'k', score: 1, run_id: RUN, session_id: PROJECT.id });
    await client.updateFeedback(id, { score: false, comment: null });
    expect(await client.getFeedback(id)).toMatchObject({ score: false, comment: null, extend_trace_retention: false });
    await client.deleteFeedback(id);
    expect(server.feedback).toEqual([]);
  });

  test.each(['old', 'new'])("a queue's items are added, listed and removed by the %s routes", async (age) => {
    const { server, client } = await langSmith({ age });
    const { id } = await client.createQueue({ name: 'Review' });
    await client.updateQueue(id, { description: null, enable_reservations: false });
    await client.queueItems.add(id, [{ item_type: 'RUN', run_id: RUN, project_id: PROJECT.id }]);
    const items = await all(client.queueItems.list(id));
    expect([items, await client.queue(id)]).toMatchObject([
      [{ id: server.queueItems[0].id, run_id: RUN }],
      { enable_reservations: false },
    ]);
    await client.queueItems.remove(id, items[0].id);
    await client.deleteQueue(id);
    expect([server.queueItems, server.queues, server.extendsRetention]).toEqual([[], [], false]);
  });

  test("agents' connections go to the control plane's host, and Fleet's to the endpoint", async () => {
    const [main, controlPlane] = [await startLangSmith(), await startLangSmith()];
    const { agents } = createLangSmithClient({ ...main.settings, agents_endpoint: controlPlane.url });
    for (const [server, kind] of [
      [controlPlane, {}],
      [main, { fleet: true }],
    ]) {
      const { id } = await agents.connect('a/b', 'token', kind);
      expect(await all(agents.connections('a/b', kind))).toEqual([{ id, agent_id: 'a/b', oauth_token_id: 'token' }]);
      await agents.disconnect('a/b', id, kind);
      expect([server.calls().length, server.connections]).toEqual([3, []]);
    }
    main.tokens = records(2);
    await agents.updateToken('id-0', { is_default: false });
    await agents.deleteToken('id-1');
    expect(await all(agents.tokens())).toEqual([{ id: 'id-0', is_default: false }]);
  });

  test('an error never quotes the key', async () => {
    const { server, client } = await langSmith();
    server.key = 'rotated';
    await expect(client.dataset(RUN)).rejects.toThrow(/403.*Forbidden: \[secret\]$/);
  });
});

test.skipIf(!hasContract('langfuse') || !hasContract('langsmith'))(
  'the OpenAPI documents find a wrong request wrong',
  () => {
    const faultsOf = (platform, method, url, body) =>
      breaches(platform, { method, path: url.split('?')[0], query: new URLSearchParams(url.split('?')[1]), body });
    const score = { id: 'a', type: 'score-create', timestamp: SINCE, body: { name: 'a', value: true } };
    expect(
      [
        faultsOf('langfuse', 'POST', '/api/public/ingestion', { batch: [score] }),
        faultsOf('langfuse', 'GET', '/api/public/experiments'),
        faultsOf('langfuse', 'GET', '/api/public/v2/dataset-items'),
        faultsOf('langsmith', 'GET', `/api/v1/examples?dataset_id=${RUN}`),
        faultsOf('langsmith', 'POST', '/api/v1/feedback', { key: 'a', feedbackConfig: {} }),
        faultsOf('langsmith', 'POST', '/api/v1/feedback', { key: 'a', run_id: 'abc' }),
      ].map((faults) => faults.length),
    ).toEqual([1, 1, 1, 1, 1, 1]);
  },
);

test.skipIf(!hasContract('langfuse') || !hasContract('langsmith'))(
  'every filter that a list offers is in its OpenAPI document',
  () => {
    const unknownIn = (platform, base, listings, paths) =>
      Object.entries(paths).flatMap(([name, path]) => {
        const query = new URLSearchParams(listings[name].filters.map((key) => [key, 'x']));
        return breaches(platform, { method: 'GET', path: base + path, query }).filter((each) =>
          /unknown|no such/.test(each),
        );
      });
    expect([
      ...unknownIn('langfuse', '/api/public', LANGFUSE_LISTINGS, {
        scores: '/v3/scores',
        observations: '/v2/observations',
        experiments: '/experiments',
        experimentItems: '/experiment-items',
        datasetItems: '/dataset-items',
        prompts: '/v2/prompts',
        queueItems: '/annotation-queues/q/items',
      }),
      ...unknownIn('langsmith', '/api/v1', LANGSMITH_LISTINGS, {
        projects: '/sessions',
        datasets: '/datasets',
        examples: '/examples',
        feedback: '/feedback',
        queues: '/annotation-queues',
        queueRuns: '/annotation-queues/q/runs',
      }),
    ]).toEqual([]);
  },
);
