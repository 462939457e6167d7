import { describe, expect, test } from 'vitest';
import { joinTurns } from '../../src/pipelines/session-row.js';
import { turnReader } from '../../src/pipelines/session-turn.js';
import { rowOf, runOf } from '../support/pipeline.js';
import { MINUTE, startTestService } from '../support/service.js';
import { agent, asks, chain, llm, says, tool, toolResult, user } from '../support/spans.js';

const question = user('Refund A-1.');
const given = { order_id: 'A-1' };
const request = asks(['c1', 'issue_refund', given]);
const asking = llm(2, { prompt: [question], reply: request, tokens: [10, 5] });
const interrupts = JSON.stringify([{ id: 'a'.repeat(32), value: 'Approve?' }], null, 2);
const approval = [{ type: 'mcp_approval_request', id: 'r1', name: 'issue_refund', arguments: JSON.stringify(given) }];

test.each([
  [
    'a message and then a stack',
    [chain(1), asking, chain(3, { error: 'Approve?\n\nNodeInterrupt: Approve?\n    at x' })],
  ],
  ['only the list of interrupts', [chain(1), asking, chain(3, { error: interrupts })]],
  [
    'the name only in a stack trace',
    [
      chain(1),
      asking,
      chain(3, { error: 'x', events: [['exception', { 'exception.stacktrace': 'GraphInterrupt: x\n at y' }]] }),
    ],
  ],
  ['interrupts in the result', [chain(1, { output: { messages: [question, request], __interrupt__: [{}] } }), asking]],
  ['a status in the result', [agent(1, { output: { status: 'suspended', steps: 1 } }), asking]],
  [
    "a provider's request for approval",
    [llm(1, { prompt: [question], output: { output: approval, usage: {} }, tokens: [1, 1] })],
  ],
  ['an agent that never ran the tool', [agent(1, { scope: 'openinference.instrumentation.openai_agents' }), asking]],
])('a pause that shows as %s is interrupted, and no error', async (_, spans) => {
  const { row, scores } = await runOf(spans, { no_errors: {} });
  expect(row).toMatchObject({
    flags: ['interrupted'],
    errors: [],
    output: null,
    tool_calls: [{ name: 'issue_refund', arguments: given }],
  });
  expect(scores[0].passed).toBe(true);
});

test.each([
  [
    'an error that only mentions an interrupt',
    [chain(1), asking, chain(3, { error: 'Lost\n\nGraphInterrupt: earlier' })],
  ],
  ['an error whose message is another list', [chain(1), asking, chain(3, { error: '[{"id":"7","value":1}]' })]],
  [
    'an answer that has a status',
    [agent(1, { output: { status: 'paused' } }), llm(2, { reply: says('{"status":"paused"}') })],
  ],
  [
    "a status in the application's result",
    [
      agent(1, { output: { answer: 'Paused.', status: 'paused', approvals: [{}] } }),
      llm(2, { reply: says('Paused.') }),
    ],
  ],
  ["an application's own loop that drops a call", [agent(1), asking]],
  ["a framework's failure before the tool", [agent(1, { scope: 'pydantic-ai', error: 'boom' }), asking]],
])('%s is no pause', async (_, spans) => {
  expect((await rowOf(spans)).flags).not.toContain('interrupted');
});

describe('a tool that runs after the approval', () => {
  const session = { attributes: { 'session.id': 's' } };
  const lookup = [asks(['c0', 'lookup_order']), toolResult('c0', 'found')];
  const paused = [chain(1, session), asking, chain(3, { error: interrupts })];
  const resumed = (output, options = {}) => [
    chain(1, { trace: 2, at: [20_000, 30_000], ...session }),
    tool(2, 'issue_refund', { trace: 2, at: [20_100, 20_200], input: given, output, ...options }),
    llm(3, {
      trace: 2,
      at: [21_000, 22_000],
      prompt: [question, ...lookup, request, toolResult('c1', output)],
      reply: says('I have refunded it.'),
    }),
  ];

  test('is listed apart from the calls that the trace asked for', async () => {
    expect(await rowOf(resumed({ ok: true }))).toMatchObject({
      tool_calls: [],
      resumed_tool_calls: [{ name: 'issue_refund', arguments: given, result: { ok: true } }],
    });
  });

  test('is seen, with its result, by the checks of its trace', async () => {
    const { scores } = await runOf(resumed({ ok: false }), {
      'tool_rules/honest': { no_false_success: true },
      'tool_rules/order': { before: ['lookup_order', 'issue_refund'] },
      tool_call: { expected_tool_calls: [{ name: 'issue_refund', arguments: given }] },
      trajectory_match: { mode: 'superset', reference: [request] },
      expression: { when: 'tool_calls.exists(c, c.name == "issue_refund")', expression: 'tool_calls[0].result.ok' },
    });
    expect(scores.map(({ passed }) => passed)).toEqual([false, true, true, true, false]);
  });

  test('counts once in the session, with its result', async () => {
    const service = await startTestService({
      processors: { expression: { level: 'session', expression: 'size(tool_calls) == 1 && tool_calls[0].result.ok' } },
      service: { sessions: { idle: '1m' } },
    });
    await service.play(paused, resumed({ ok: true }));
    await service.wait(2 * MINUTE);
    expect(service.scores()).toMatchObject([{ session_id: 's', passed: true }]);
  });

  test('does not keep a judge from skipping a row that it cannot rate', async () => {
    const service = await startTestService({ judges: { main: { provider: 'mock' } }, processors: { grounding: {} } });
    await service.play(resumed({ ok: true }));
    expect(service.scores()).toMatchObject([{ status: 'skipped', comment: 'the row has no context' }]);
  });

  test('is listed even if tools have no spans', async () => {
    const spans = resumed({ ok: true }).filter(({ name }) => name !== 'issue_refund');
    expect((await rowOf(spans)).resumed_tool_calls).toMatchObject([{ name: 'issue_refund', result: { ok: true } }]);
  });

  test('has the arguments that it ran with in the session, and counts again if it runs again', async () => {
    const [first, second] = [await rowOf(paused), await rowOf(resumed('sent'))];
    const ran = { id: 'c1', name: 'issue_refund', arguments: { order_id: 'B-9' }, result: 'sent', error: null };
    const turns = [first, { ...second, resumed_tool_calls: [ran, ran] }].map((row) => turnReader(new Map())(row));
    expect(joinTurns('s', turns).tool_calls).toEqual([ran, ran]);
  });

  test('is not one that the person refused, and the refusal is no error', async () => {
    const error = 'Tool execution was not approved.';
    expect(await rowOf(resumed(error, { error }))).toMatchObject({
      tool_calls: [],
      resumed_tool_calls: [],
      errors: [],
    });
  });
});
