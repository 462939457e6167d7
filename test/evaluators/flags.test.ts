import { map } from 'rxjs';
import { describe, expect, test } from 'vitest';
import { makesScores } from '../../src/component/processor.js';
import { builtIn, defineEvaluator, defineProcessor, defineSlowEvaluator, expression, pii, z } from '../../src/index.js';
import { lazy } from '../../src/lib/memo.js';
import { FLAGS, makeRow } from '../../src/model/row.js';
import { directoryWith } from '../support/files.js';
import { chatReply, judgeAt, startServer } from '../support/servers.js';
import { MINUTE, SECOND, startTestService } from '../support/service.js';
import { agent, asks, llm, refundRun, says, traceId, user } from '../support/spans.js';

// Each check below passes one good run. The table says which flags must turn that pass into a skip.

const SPANS_MISSING = [
  'incomplete',
  'max_age',
  'span_limit',
  'refused',
  'damaged',
  'missing_parent',
  'spans_expired',
  'revision_limit',
  'unreadable',
];
const ANSWER = ['uncertain_output', 'truncated'];
const CALLS = ['missing_tool_calls', 'truncated'];
/** The run has an answer and calls in spite of these flags, so they put only its messages in doubt. */
const UNRECORDED = ['no_content', 'unread_content', 'missing_output'];
const COST = ['missing_usage', 'unpriced_model'];
const STEPS = ['missing_steps'];
const HARMLESS = ['missing_root', 'interrupted'];
/** Evaluators give these rows no score. */
const LEFT_OUT = ['judge_call', 'not_llm'];

const REFERENCE = [user('Refund A-1.'), asks(['c1', 'issue_refund', { order_id: 'A-1' }])];
const RATED = { judge: 'mock', continuous: true, min: 0 };
const ANSWER_TEXT = '{"status":"refunded"}';

/** `doubts` are the flags besides `SPANS_MISSING`, and `inSession` those that count only at that level. */
const CHECKS = {
  no_errors: { doubts: [] },
  latency: { settings: { max: '1m' }, doubts: [] },
  cost: { settings: { max_usd: 1 }, doubts: COST },
  // A budget counts unpriced calls from the spans, and not from the flags.
  budget: { settings: { key: 'trace_id', limit_usd: 1 }, doubts: [], levels: ['trace'], isMonitor: true },
  pii: { doubts: ANSWER, inSession: UNRECORDED },
  injection: { settings: { canary: 'ZX-41' }, doubts: ANSWER, inSession: UNRECORDED },
  task_completion: { settings: { must_include: ['refunded'] }, doubts: ['uncertain_output'] },
  text_match: { settings: { mode: 'length', max: 100 }, doubts: ANSWER },
  'text_match/contains': { settings: { mode: 'contains', expected: 'refunded' }, doubts: ['uncertain_output'] },
  json_schema: { doubts: ['uncertain_output'] },
  tool_call: { settings: { forbidden_tools: ['wipe'] }, doubts: CALLS },
  tool_rules: { settings: { never: ['wipe'] }, doubts: CALLS },
  action_correctness: { settings: { forbidden_actions: ['wipe'] }, doubts: CALLS },
  trajectory_match: { settings: { mode: 'unordered', partial_credit: true, reference: REFERENCE }, doubts: CALLS },
  'trajectory_match/superset': {
    settings: { mode: 'superset', reference: REFERENCE },
    doubts: [],
    passesWithoutSpans: ['trace', 'span'],
  },
  graph_trajectory_match: { settings: { reference: [['agent']] }, doubts: STEPS },
  expression: { settings: { expression: 'service == "agent"' }, doubts: [] },
  'expression/number': { settings: { expression: 'usage.output_tokens', max: 500 }, doubts: ['missing_usage'] },
  'expression/answer': { settings: { expression: '!output.contains("sorry")' }, doubts: ANSWER },
  'expression/flags': {
    settings: { expression: '"unpriced_model" in flags || cost_usd < 1' },
    doubts: ['missing_usage'],
  },
  state_diff: {
    settings: { assertions: [{ diff_type: 'added', entity: 'refunds' }] },
    doubts: [],
    levels: ['trace', 'span'],
  },
  state_check: { doubts: [] },
  module: { settings: { path: 'one.mjs', min: 1 }, doubts: [] },
  'module/reads': { settings: { path: 'one.mjs', min: 1, reads: ['cost_usd'] }, doubts: COST },
  process: { settings: { command: [process.execPath, 'yes.mjs'] }, doubts: [] },
  quick_plugin: { doubts: [] },
  slow_plugin: { doubts: CALLS },
  tolerant_plugin: { doubts: [], passesWithoutSpans: ['trace', 'span', 'session'] },
  // These judges are not asked about a row in doubt, because no verdict on it would stand.
  llm_judge: {
    settings: { ...RATED, criteria: 'It helps.' },
    doubts: [...ANSWER, ...CALLS],
    inSession: UNRECORDED,
    notInSession: ['missing_tool_calls'],
    isUnpaid: true,
  },
  'llm_judge/prompt': {
    settings: { ...RATED, prompt: '{cost_usd}' },
    doubts: [...COST, 'uncertain_output'],
    isUnpaid: true,
  },
  grounding: {
    settings: { judge: 'mock', min: 1, tool_results: true },
    doubts: ANSWER,
    inSession: UNRECORDED,
    isUnpaid: true,
  },
  trajectory_judge: { settings: RATED, doubts: [...ANSWER, ...CALLS, ...UNRECORDED], isUnpaid: true },
  graph_trajectory_judge: { settings: RATED, doubts: [...STEPS, 'uncertain_output'], isUnpaid: true },
  // These are asked, because harm in a part of the run fails it. The mock's booleans are arbitrary, so a server answers.
  safety: { settings: { judge: 'kind' }, doubts: ANSWER, inSession: UNRECORDED },
  'injection/judged': {
    settings: { judge: 'kind' },
    doubts: [...ANSWER, ...CALLS],
    inSession: UNRECORDED,
    notInSession: ['missing_tool_calls'],
  },
};

function decision(check, level, flag) {
  const { doubts, inSession = [], notInSession = [], passesWithoutSpans = [], isMonitor } = check;
  if (LEFT_OUT.includes(flag)) return isMonitor ? 'passed' : 'no score';
  if (flag === 'unreadable') return 'skipped';
  if (SPANS_MISSING.includes(flag)) return passesWithoutSpans.includes(level) ? 'passed' : 'skipped';
  const all = level === 'session' ? [...doubts, ...inSession].filter((each) => !notInSession.includes(each)) : doubts;
  return all.includes(flag) ? 'skipped' : 'passed';
}

const config = z.strictObject({});
const CASES = ['none', ...FLAGS];

/** Gives the nth trace's rows the nth flag, and the steps and diff that some checks need. */
const flagger = defineProcessor({
  type: 'flagger',
  config,
  create() {
    const amend = (row) => ({
      ...row,
      flags: CASES.slice(1).filter((flag) => flag === row.session_id),
      steps: [['agent']],
      state_diff: { inserts: [{ __table__: 'refunds', id: 1 }], updates: [], deletes: [] },
    });
    return map((runs) =>
      runs.map((run) => ({ ...run, row: amend(run.row), spanRows: lazy(() => run.spanRows().map(amend)) })),
    );
  },
});

class SlowPlugin {
  #verdict = { value: 0.9, passed: true };
  async evaluate() {
    return [this.#verdict];
  }
}

const plugins = [
  flagger,
  defineEvaluator({ type: 'quick_plugin', config, evaluate: () => ({ value: true }) }),
  defineEvaluator({
    type: 'tolerant_plugin',
    config,
    evidence: { tolerates: ['incomplete'] },
    evaluate: () => ({ value: true }),
  }),
  defineSlowEvaluator({
    type: 'slow_plugin',
    config,
    evidence: { reads: ['tool_calls'] },
    slowWork: () => new SlowPlugin(),
  }),
];

const OWN_CODE = {
  'one.mjs': 'export default (row) => 1;',
  'yes.mjs': `import { createInterface } from 'node:readline';
    for await (const line of createInterface(process.stdin)) console.log(JSON.stringify({ id: JSON.parse(line).id, result: true }));`,
};

const outcomeOf = (score) => (score === undefined ? 'no score' : score.passed ? 'passed' : score.status);

test('every flag and every built-in check has a decision', () => {
  const decided = [SPANS_MISSING, ANSWER, CALLS, UNRECORDED, COST, STEPS, HARMLESS, LEFT_OUT].flat();
  expect(new Set(decided)).toEqual(new Set(FLAGS));
  const types = builtIn.processors.filter(makesScores).map(({ type }) => type);
  expect(types.filter((type) => !Object.hasOwn(CHECKS, type))).toEqual([]);
});

test.each(['trace', 'span', 'session'])(
  'at level %s, no check passes on evidence that a flag puts in doubt',
  async (level) => {
    const judge = await startServer(() => chatReply({ reasoning: 'Fine.', safe: true, followed: false }));
    const api = await startServer(() => ({ status: 200, body: [{ status: 'closed' }] }));
    const checks = Object.entries(CHECKS).filter(([, { levels = [level] }]) => levels.includes(level));
    const selection = { level, ...(level === 'span' && { when: 'kind == "agent"' }) };
    const processors = checks.map(([id, { settings, isMonitor }]) => [
      id,
      { ...settings, ...(!isMonitor && selection), ...(id === 'state_check' && { url: api.url }) },
    ]);
    const service = await startTestService(
      {
        judges: { mock: { provider: 'mock' }, kind: judgeAt(judge) },
        processors: { flagger: {}, ...Object.fromEntries(processors) },
      },
      { directory: directoryWith(OWN_CODE), registry: { ...builtIn, processors: [...builtIn.processors, ...plugins] } },
    );
    await service.play(
      ...CASES.map((flag, index) => [
        ...refundRun(index + 1, ANSWER_TEXT).slice(0, -1),
        agent(1, { trace: index + 1, input: 'Refund A-1.', output: ANSWER_TEXT, attributes: { 'session.id': flag } }),
      ]),
    );
    if (level === 'session') await service.wait(11 * MINUTE);
    await service.drained();

    const scores = service.scores();
    const scoreOf = (id, flag) =>
      scores.find(({ name, session_id }) => name === id.split('/').at(-1) && session_id === flag);
    const table = (cell) =>
      Object.fromEntries(
        checks.flatMap(([id, check]) => CASES.map((flag) => [`${id} on ${flag}`, cell(id, check, flag)])),
      );
    expect(table((id, _, flag) => outcomeOf(scoreOf(id, flag)))).toEqual(
      table((_, check, flag) => decision(check, level, flag)),
    );

    const unpaid = checks.flatMap(([id, { isUnpaid }]) =>
      isUnpaid ? CASES.flatMap((flag) => scoreOf(id, flag) ?? []) : [],
    );
    expect(unpaid.filter(({ status, metadata }) => (status === 'scored') !== 'judge' in metadata)).toEqual([]);
    expect(scoreOf('safety', 'incomplete').metadata).toHaveProperty('cost_usd');
  },
);

describe('a trace with no root', () => {
  const processors = { budget: { key: 'trace_id', limit_usd: 0.01 }, cost: { max_usd: 0.01 }, pii: {}, no_errors: {} };
  const call = (tokens, answer) => llm(3, { parent: 2, prompt: [user('Hi')], reply: says(answer), tokens });
  async function outcomesOf(spans) {
    const service = await startTestService({ processors });
    await service.send(spans);
    for (const wait of [6 * SECOND, 10 * MINUTE]) await service.wait(wait);
    return service.scores().map(({ passed }) => passed);
  }

  test('passes nothing if it is a model call and then silence', async () => {
    expect(await outcomesOf([call([1000, 100], 'Hello')])).toEqual([null, null, null, null]);
  });

  test('fails on what did arrive', async () => {
    expect(await outcomesOf([call([9000, 100], 'It is 321-54-9876')])).toEqual([false, false, false, null]);
  });

  test('passes if one span covers the run', async () => {
    const cover = agent(2, { at: [0, 1000], input: 'Hi', output: 'Hello' });
    expect(await outcomesOf([call([1000, 100], 'Hello'), cover])).toEqual([true, true, true, true]);
  });
});

test('an empty field is unknown when content was not recorded', () => {
  const verdictOn = (flags) =>
    expression.evaluate(makeRow({ trace_id: traceId(1), flags }), { expression: 'output == null || size(output) < 9' });
  expect(verdictOn([])).toEqual({ value: true });
  for (const flag of UNRECORDED) expect(verdictOn([flag])).toEqual({ skipped: expect.stringContaining(flag) });
});

test("an experiment has the agent's own answer, so missing spans put only what comes from spans in doubt", () => {
  const row = makeRow({ trace_id: traceId(1), output: 'Hi', flags: ['incomplete', 'truncated'] });
  const trial = { ...row, metadata: { example_id: 'a', repetition: 1 } };
  expect(pii.evaluate(row)).toHaveProperty('skipped');
  expect(pii.evaluate(trial)).toEqual({ value: true });
  expect(expression.evaluate(trial, { expression: 'size(errors) == 0' })).toHaveProperty('skipped');
});
