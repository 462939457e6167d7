import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readCapture } from '../support/captures.js';
import { directoryWith, readLines } from '../support/files.js';
import { evaluateFiles } from '../support/process.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, asks, llm, says, tool, toolResult, user } from '../support/spans.js';

const exporters = {
  jsonl: { path: 'scores.jsonl' },
  'jsonl/rows': { path: 'rows.jsonl', records: 'rows' },
  'jsonl/sessions': { path: 'sessions.jsonl', records: 'session_rows' },
};
const processors = { 'expression/calls': { level: 'session', expression: 'size(tool_calls)' } };
const sessionsOf = ({ directory }) => readLines(join(directory, 'sessions.jsonl'));
const start = (sections, options) => startTestService({ processors, exporters, ...sections }, options);

const exchange = (n, answer = `Answer ${n}`) => [
  user(`Question ${n}`),
  asks([`c${n}`, 'look', { n }]),
  toolResult(`c${n}`, 'ok'),
  says(answer),
];

/** Builds the trace of a conversation's nth turn, whose prompts resend all the earlier ones. */
function turn(n, { session = 's', trace = n, answer } = {}) {
  const history = [
    { role: 'system', content: 'Help.' },
    ...Array.from({ length: n - 1 }, (_, earlier) => exchange(earlier + 1)).flat(),
  ];
  const [question, call, result, reply] = exchange(n, answer);
  const during = (from, to) => ({ trace, at: [1000 * n + from, 1000 * n + to] });
  return [
    llm(2, { ...during(10, 20), prompt: [...history, question], reply: call, tokens: [100, 10] }),
    tool(3, 'look', { ...during(30, 40), input: { n }, output: 'ok' }),
    llm(4, { ...during(50, 60), prompt: [...history, question, call, result], reply, tokens: [100, 10] }),
    agent(1, {
      ...during(0, 100),
      input: question.content,
      output: reply.content,
      attributes: { 'session.id': session },
    }),
  ];
}

async function play(service, items, thenWait = 0) {
  await service.send(items);
  await service.wait(6 * SECOND);
  await service.wait(thenWait);
}

test('a session is scored when it goes idle, and again under the same id when it resumes, each message once', async () => {
  const service = await start();
  await play(service, turn(2), 9 * MINUTE);
  await play(service, turn(1), 9 * MINUTE);
  expect(service.scores()).toEqual([]);
  await service.wait(2 * MINUTE);
  const again = await service.restart();
  await again.wait(30 * MINUTE);
  await play(again, turn(3), 11 * MINUTE);

  const [first, ...later] = again.scores();
  expect(first).toMatchObject({ value: 2, revision: 1, row_id: 's', session_id: 's', trace_id: null, span_id: null });
  expect(later).toEqual([{ ...first, value: 3, revision: 2 }]);
  expect(sessionsOf(again).at(-1)).toMatchObject({
    messages: [{ role: 'system' }, ...[1, 2, 3].flatMap((n) => exchange(n))],
    turn_start: 1,
    input: 'Question 1',
    output: 'Answer 3',
    llm_calls: 6,
    cost_usd: 0.0018,
    latency_ms: 300,
  });
  expect(again.rows()).toHaveLength(3);
});

test('the idle time carries on across a restart, and sessions do not mix', async () => {
  const service = await start();
  await play(service, [...turn(1), ...turn(1, { session: 'other/é', trace: 9 })]);
  const again = await service.restart();
  await again.wait(11 * MINUTE);
  expect(
    again
      .scores()
      .map(({ session_id, value }) => [session_id, value])
      .sort(),
  ).toEqual([
    ['other/é', 1],
    ['s', 1],
  ]);
});

test('a leak in an early turn fails the session', async () => {
  const service = await start({ processors: { pii: { level: 'session' } } });
  await play(service, [...turn(1, { answer: 'It is 321-54-9876' }), ...turn(2)], 11 * MINUTE);
  expect(service.scores()).toMatchObject([{ comment: 'ssn at character 7 of answer 1' }]);
});

test('an interrupt and its resume are one conversation, with the paused call in it once', async () => {
  const service = await start({ processors: { no_errors: { level: 'session' } } });
  for (const each of readCapture('py-openinference-langgraph-interrupt').payloads) await service.post(each);
  for (const minutes of [1, 11]) await service.wait(minutes * MINUTE);

  const [session] = sessionsOf(service);
  const turns = service.rows().toSorted((a, b) => a.start_time.localeCompare(b.start_time));
  expect(session.steps).toEqual(turns.flatMap(({ steps }) => steps));
  expect(session.steps.map((nodes) => nodes.at(-1) === '__interrupt__')).toEqual([true, false, false]);
  expect(session.tool_calls.map(({ name }) => name)).toEqual([
    'lookup_order',
    'get_refund_policy',
    'issue_refund',
    'lookup_order',
  ]);
  expect(session.tool_calls[2].result).not.toBeNull();
  expect(session.messages.filter(({ role }) => role === 'tool')).toHaveLength(session.tool_calls.length);
  expect([session.flags, service.scores()[0].passed]).toEqual([[], true]);
});

test('a session that comes back after its turns were freed still replaces its score, and is flagged', async () => {
  const service = await start({ service: { sessions: { idle: '1m', remember: '5m' } } });
  await play(service, turn(1), 2 * MINUTE);
  await service.wait(6 * MINUTE);
  await play(service, turn(2), 2 * MINUTE);
  const [first, second] = service.scores();
  expect(second).toMatchObject({ id: first.id, timestamp: first.timestamp, revision: 2 });
  expect(sessionsOf(service).map(({ flags }) => flags)).toEqual([[], ['incomplete']]);
});

test('turns over the limit are counted, and the session cannot pass on what is left', async () => {
  const service = await start({
    processors: { no_errors: { level: 'session' } },
    service: { sessions: { max_session_size: '2KiB' } },
  });
  await play(
    service,
    [1, 2, 3].flatMap((n) => turn(n)),
    11 * MINUTE,
  );
  expect([service.scores()[0].status, service.count('dropped', { item: 'turn' })]).toEqual(['skipped', 2]);
});

test('when the disk for turns fills, scored sessions make room for new ones', async () => {
  const service = await start({ service: { sessions: { idle: '1m', max_size: '32KiB' } } });
  for (let trace = 1; trace <= 40; trace++) await play(service, turn(1, { session: `s${trace}`, trace }), 62 * SECOND);
  expect(service.scores()).toHaveLength(40);
  expect(service.count('dropped', { reason: 'sessions_full' })).toBeGreaterThan(0);
});

test('finish_on_shutdown: all scores open sessions, in a lane too', async () => {
  const directory = directoryWith({ 'count.mjs': 'export default (row) => row.messages.length;' });
  const service = await start(
    {
      processors: { module: { path: 'count.mjs', level: 'session' } },
      service: { assembly: { finish_on_shutdown: 'all' } },
    },
    { directory },
  );
  await service.send([...turn(1), ...turn(2)]);
  await service.stop();
  expect(service.scores()).toMatchObject([{ value: 9, revision: 1 }]);
});

test('in a dataset, turns may resend the history or not, and a repeated question is no resend', async () => {
  const rows = [
    { session_id: 'resends', messages: exchange(1) },
    { session_id: 'resends', messages: [...exchange(1), ...exchange(2)] },
    { session_id: 'plain', input: 'Yes', output: 'Sure?', tool_calls: [] },
    { session_id: 'plain', input: 'Yes', output: 'Sure?', tool_calls: [] },
  ];
  const config = {
    processors: { expression: { level: 'session', expression: 'size(messages) * 10 + size(tool_calls)' } },
  };
  expect((await evaluateFiles(config, { 'a.jsonl': rows })).scores).toMatchObject([{ value: 82 }, { value: 40 }]);
});

test('turns that were stored under another config are not lost, and pass through a redact that was added', async () => {
  const service = await start();
  await play(service, turn(1, { answer: 'Mail jo@example.com' }));
  const pipelines = { renamed: { processors: ['redact', 'expression/calls'], exporters: Object.keys(exporters) } };
  const again = await service.restart({ processors: { redact: {}, ...processors }, service: { pipelines } });
  await play(again, turn(2), 11 * MINUTE);
  expect(again.scores()).toMatchObject([{ value: 2 }]);
  expect(JSON.stringify(sessionsOf(again))).toContain('Mail [email]');
});
