import { describe, expect, test } from 'vitest';
import { mistakesIn } from '../support/config.js';
import { withoutJitter } from '../support/host.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { runWith, startScoring } from '../support/platforms/scores.js';
import { tooMany } from '../support/platforms/stand-in.js';
import { MINUTE, SECOND } from '../support/service.js';
import { EPOCH, refundRun, spanId, traceId } from '../support/spans.js';

async function start(settings, sections) {
  const langfuse = await startLangfuse();
  const exporters = { langfuse: { ...langfuse.settings, ...settings }, jsonl: { path: 'scores.jsonl' } };
  return { langfuse, service: await startScoring({ exporters, ...sections }) };
}

const numbered = (count) => Array.from({ length: count }, (_, index) => runWith(index + 1, { value: index + 1 }));
const valuesIn = (langfuse) => langfuse.scores().map(({ value }) => value);
const reasonsIn = async (service) => (await service.outbox.list('langfuse'))[0].letters.map(({ reason }) => reason);

describe.each(['ingestion', 'scores'])('by the %s route', (route) => {
  test('each type arrives as Langfuse wants it, and what has no value does not', async () => {
    const { langfuse, service } = await start({ route });
    const long = `${'a'.repeat(498)}😀 and more`;
    await service.play(
      runWith(1, { value: 0.00004, passed: false, comment: 'Low', metadata: { unit: 'usd' } }),
      runWith(2, { value: false }),
      runWith(3, { isCategory: true, value: 'calm' }),
      runWith(4, { value: long }),
      runWith(5, { skipped: 'no evidence' }),
      runWith(6, 'not JSON'),
    );
    expect(
      service
        .scores()
        .map(({ status }) => status)
        .slice(4),
    ).toEqual(['skipped', 'error']);
    expect(langfuse.scores()).toMatchObject([
      {
        id: service.scores()[0].id,
        name: 'told',
        traceId: traceId(1),
        timestamp: new Date(EPOCH).toISOString(),
        dataType: 'NUMERIC',
        value: 0.00004,
        comment: 'Low',
        metadata: { unit: 'usd', passed: false },
      },
      { dataType: 'BOOLEAN', value: 0 },
      { dataType: 'CATEGORICAL', value: 'calm' },
      { dataType: 'TEXT', value: `${'a'.repeat(498)}…`, metadata: { full_value: long } },
    ]);
  });

  test("a span's score goes on its observation, and a session's on the session, where a revision replaces it", async () => {
    const processors = {
      'no_errors/tool': { level: 'span', when: 'kind == "tool"' },
      'expression/calls': { level: 'session', expression: 'llm_calls' },
    };
    const { langfuse, service } = await start({ route }, { processors });
    const inSession = (trace) =>
      refundRun(trace).map((span) => ({
        ...span,
        attributes: [...span.attributes, { key: 'session.id', value: { stringValue: 's' } }],
      }));
    for (const trace of [1, 2]) {
      await service.play(inSession(trace));
      await service.wait(60 * MINUTE);
    }
    expect(
      langfuse
        .scores()
        .map(({ traceId, observationId, sessionId, value }) => [traceId, observationId, sessionId, value]),
    ).toEqual([
      [traceId(1), spanId(3), undefined, 1],
      [undefined, undefined, 's', 4],
      [traceId(2), spanId(3), undefined, 1],
    ]);
  });

  test('batches stay within 100 scores and a million bytes', async () => {
    const { langfuse, service } = await start({ route });
    await service.play(numbered(250));
    expect(langfuse.calls().length).toBeLessThan(6);
    await service.play(
      Array.from({ length: 12 }, (_, at) => runWith(1000 + at, { value: 1, comment: 'é'.repeat(100_000) })),
    );
    expect(langfuse.scores()).toHaveLength(262);
  });

  test('a score that Langfuse would refuse fails no other', async () => {
    const { langfuse, service } = await start({ route });
    await service.play(runWith(1, { value: '' }), runWith(2, { value: 2 }));
    expect([valuesIn(langfuse), await reasonsIn(service)]).toEqual([[2], [expect.stringMatching(/empty text/)]]);
  });
});

test.each([
  ['on its resource', { resource: { 'deployment.environment.name': 'Prod.EU' } }, 'Prod.EU'],
  [
    "by Langfuse's key first",
    { attributes: { 'langfuse.environment': 'a' }, resource: { 'deployment.environment': 'b' } },
    'a',
  ],
  ['by a key that Langfuse does not read', { attributes: { 'app.environment': 'a' } }, 'fallback'],
  ['nowhere', {}, 'fallback'],
])('a score gets the environment that Langfuse gives a trace which names one %s', async (_, options, environment) => {
  const { langfuse, service } = await start({ environment: 'fallback' });
  await service.play(runWith(1, { value: 1 }, options));
  expect(langfuse.scores()).toMatchObject([{ environment }]);
});

test('in a 207, a refused score is a dead letter, a failed one is tried again, and a stored one is not sent again', async () => {
  const { langfuse, service } = await start();
  langfuse.failing = ({ value }) => ({ 2: 400, 3: 500 })[value];
  await service.play(numbered(4));
  await service.wait(SECOND);
  expect(valuesIn(langfuse)).toEqual([1, 4]);
  langfuse.failing = () => undefined;
  await service.delivered();
  expect(langfuse.calls().map(({ body }) => body.batch.map((event) => event.body.value))).toEqual([
    [1, 2, 3, 4],
    [3],
    [3],
  ]);
  expect(await service.outbox.list('langfuse')).toMatchObject([
    { letters: [{ detail: 'It failed', ids: [service.scores()[1].id] }] },
  ]);
});

test('a score that the reply does not mention is not taken as stored, and the log says when that goes on', async () => {
  withoutJitter();
  const { langfuse, service } = await start();
  langfuse.next(/ingestion/, ...Array(8).fill(() => ({ status: 207, body: { successes: [], errors: [] } })));
  await service.play(numbered(1));
  await service.delivered();
  expect([valuesIn(langfuse), service.logged(/over a minute.*said nothing/).length]).toEqual([[1], 1]);
});

test("the scores route's 207 is not retried unasked", async () => {
  const { langfuse, service } = await start({ route: 'scores' });
  langfuse.failing = ({ value }) => value === 2;
  await service.play(numbered(3));
  await service.wait(MINUTE);
  expect([langfuse.calls().length, await reasonsIn(service)]).toEqual([
    1,
    [expect.stringMatching(/refused 1 of these 3/)],
  ]);
});

test('a score too large for any request is found by bisection', async () => {
  const { langfuse, service } = await start();
  await service.play(numbered(2), runWith(3, { value: 3, comment: 'a'.repeat(4_600_000) }), runWith(4, { value: 4 }));
  expect([valuesIn(langfuse), await reasonsIn(service)]).toEqual([[1, 2, 4], ['Langfuse answered HTTP 413']]);
});

test('Retry-After is obeyed', async () => {
  const { langfuse, service } = await start();
  langfuse.next(/ingestion/, tooMany(45));
  await service.play(numbered(1));
  await service.wait(44 * SECOND);
  expect(langfuse.calls()).toHaveLength(1);
  await service.wait(SECOND);
  expect(valuesIn(langfuse)).toEqual([1]);
});

test('a wrong key pauses the exporter with one message and no secret, and nothing is lost', async () => {
  const { langfuse, service } = await start({ forward_spans: true, dataset: { name: 'All' } });
  langfuse.keys.secret_key = 'rotated';
  await service.play(numbered(3));
  for (let minute = 0; minute < 5; minute++) await service.wait(MINUTE);
  expect(service.logged(/Exporter/)).toEqual([expect.stringMatching(/is paused.*401.*secret_key/)]);
  expect(service.wholeLog()).not.toMatch(/very-secret|Basic/);
  expect(service.scores()).toHaveLength(3);

  langfuse.keys.secret_key = langfuse.settings.secret_key;
  await service.delivered();
  expect([valuesIn(langfuse), langfuse.spans.length, langfuse.items().length]).toEqual([[1, 2, 3], 3, 3]);
});

test('a web page that answers 200 is not taken for Langfuse', async () => {
  const { langfuse, service } = await start();
  langfuse.next(
    /ingestion/,
    () => ({ body: '<html>Sign in</html>' }),
    () => ({ body: { ok: true } }),
  );
  await service.play(numbered(1));
  await service.delivered();
  expect([valuesIn(langfuse), service.logged(/not from Langfuse's API/).length]).toEqual([[1], 1]);
});

describe('score configs', () => {
  test.each([
    [{ dataType: 'NUMERIC', minValue: 0, maxValue: 1 }, { value: 2 }, /only values from 0 to 1/],
    [{ dataType: 'BOOLEAN' }, { value: 1 }, /is BOOLEAN, and the score is NUMERIC/],
    [
      { dataType: 'CATEGORICAL', categories: [{ label: 'good', value: 1 }] },
      { isCategory: true, value: 'fine' },
      /only good$/,
    ],
    [{ dataType: 'NUMERIC', isArchived: true }, { value: 1 }, /is archived/],
    [{ id: 'other', dataType: 'NUMERIC' }, { value: 1 }, /is not in this project/],
  ])(
    'what %j would drop silently is a dead letter, which goes once the config is fixed',
    async (config, verdict, reason) => {
      const { langfuse, service } = await start({ score_configs: { told: 'c/1' } });
      langfuse.configs.push({ id: 'c/1', name: 'told', ...config });
      await service.play(runWith(1, verdict));
      expect([langfuse.calls(/POST/), await reasonsIn(service)]).toEqual([[], [expect.stringMatching(reason)]]);

      const dataType = verdict.isCategory ? 'CATEGORICAL' : 'NUMERIC';
      langfuse.configs[0] = {
        id: 'c/1',
        name: 'told',
        dataType,
        minValue: null,
        maxValue: null,
        categories: [{ label: 'fine' }],
      };
      await service.wait(MINUTE);
      await service.outbox.clear('retry');
      await service.delivered();
      expect(langfuse.scores()).toMatchObject([{ configId: 'c/1', value: verdict.value }]);
    },
  );

  test('a config is fetched once for many scores', async () => {
    const { langfuse, service } = await start({ score_configs: { told: 'c' } });
    langfuse.configs.push({ id: 'c', name: 'told', dataType: 'NUMERIC', maxValue: 200 });
    await service.play(numbered(250));
    expect([langfuse.calls(/GET/).length, langfuse.scores().length]).toEqual([1, 200]);
  });
});

describe("Langfuse's own variables", () => {
  test.each(['LANGFUSE_BASE_URL', 'LANGFUSE_BASEURL', 'LANGFUSE_HOST'])(
    'stand in for settings, with the host in %s',
    async (name) => {
      const langfuse = await startLangfuse();
      const { LANGFUSE_BASE_URL: url, ...keys } = langfuse.variables;
      const environment = { ...keys, [name]: `${url}/api/public/otel/\n`, LANGFUSE_TRACING_ENVIRONMENT: 'staging' };
      // Checked first, since the default endpoint is the real service.
      expect(mistakesIn({ exporters: { langfuse: null } }, { environment: { ...keys, [name]: 'x' } })).toEqual([
        expect.stringContaining(`${name}: expected a URL`),
      ]);
      await (await startScoring({ exporters: { langfuse: null } }, { environment })).play(numbered(1));
      expect(langfuse.scores()).toMatchObject([{ environment: 'staging' }]);
    },
  );

  test('are named when a key is missing', () => {
    expect(mistakesIn({ exporters: { langfuse: { public_key: 'pk' } } })).toEqual([
      'exporters.langfuse.secret_key: is required. Give it, or set LANGFUSE_SECRET_KEY',
    ]);
  });
});
