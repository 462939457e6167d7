import { z } from 'zod';
import { names } from '../component/settings.js';
import { asFields, sameJson } from '../lib/json.js';
import { addIfNew } from '../lib/lists.js';
import { pattern } from '../lib/pattern.js';
import { ANSWER_GAPS, flagAmong, isFromDataset, type Row, type ToolCall } from '../model/row.js';
import { toolCallsIn } from '../payloads/chat-message.js';
import { defineEvaluator } from './define.js';
import { callGap } from './evidence.js';
import { excerpt, verdictFrom } from './findings.js';

const limit = z.int().nonnegative();

const rules = z.strictObject({
  before: z
    .preprocess(
      (value) => (Array.isArray(value) && typeof value[0] === 'string' ? [value] : value),
      z.array(z.array(z.string()).min(2, 'name at least two tools, the earlier first')),
    )
    .optional()
    .describe(
      'Lists of tools in a required order. A tool may be called only after the one listed before it, in this turn or an earlier one.',
    ),
  never: names.optional().describe('Tools that must not be called.'),
  max_calls: limit.optional().describe('The maximum number of tool calls.'),
  max_calls_per_tool: z.record(z.string(), limit).optional().describe('The maximum number of calls, by tool name.'),
  no_repeats: z
    .boolean()
    .default(false)
    .describe('Fail a call that repeats the name and arguments of an earlier successful call.'),
  max_retries: limit.optional().describe('How many times a tool may be retried while it keeps failing.'),
  no_false_success: z
    .boolean()
    .default(false)
    .describe("If a tool's last call failed, the answer must not claim success without admitting a failure."),
  success_pattern: pattern
    .optional()
    .describe('The pattern that detects a claim of success. It replaces the built-in English phrases.'),
});

type Rules = z.output<typeof rules>;

/** How many earlier calls are searched for an identical one. The limit keeps the cost linear on a huge trace. */
const MAX_LOOK_BACK_CALLS = 500;

export const toolRules = defineEvaluator({
  type: 'tool_rules',
  summary:
    'Fails a run that breaks a rule about its tool calls. It needs no expected answer, so it suits live traffic.',
  config: rules.refine(
    ({ before, never, max_calls, max_calls_per_tool, max_retries, no_repeats, no_false_success }) =>
      (before ?? never ?? max_calls ?? max_calls_per_tool ?? max_retries) !== undefined ||
      no_repeats ||
      no_false_success,
    'name at least one rule: before, never, max_calls, max_calls_per_tool, no_repeats, max_retries or no_false_success',
  ),
  examples: [
    {
      before: [['lookup_order', 'issue_refund']],
      never: ['delete_account'],
      max_calls_per_tool: { issue_refund: 1 },
      no_repeats: true,
      max_retries: 2,
      no_false_success: true,
    },
  ],
  evidence: { reads: ['tool_calls'] },
  evaluate(row, config) {
    const calls = row.tool_calls;
    const gap = callGap(row);
    const findings = [
      ...forbidden(calls, config),
      ...tooMany(calls, config),
      ...repeats(calls, config),
      ...excessRetries(calls, config),
    ];
    // These two rules fail on the absence of a call, which proves nothing when the row may be missing calls.
    if (!gap) findings.push(...outOfOrder(row, config), ...falseSuccess(row, config));
    if (gap || findings.length > 0) return verdictFrom(findings, gap);
    if (config.no_repeats && hasUnrecordedRepeat(calls))
      return { skipped: 'a tool was called again, and its arguments were not recorded' };
    if (config.no_false_success && isAnswerUnrecorded(row) && finalFailures(calls).length > 0)
      return { skipped: 'a tool failed, and the answer was not recorded' };
    return { value: true };
  },
});

const label = ({ name }: ToolCall, index: number) => `call ${index + 1} (${excerpt(name)})`;

function hasUnrecordedRepeat(calls: readonly ToolCall[]): boolean {
  const seen = new Set<string>();
  return calls.some((call) => !addIfNew(seen, call.name) && call.arguments === null);
}

const isAnswerUnrecorded = (row: Row) =>
  row.output === null && !row.error && (isFromDataset(row) || flagAmong(row, ANSWER_GAPS) !== undefined);

/** Many tools report a failure in their result instead of throwing. */
function hasFailed({ error, result }: ToolCall): boolean {
  const { error: reported, success, ok, status, isError } = asFields(result) ?? {};
  const reportsError =
    typeof result === 'string' ? /^\s*error\b/i.test(result) : /^(error|failed|failure)$/i.test(String(status));
  return error !== null || Boolean(reported) || success === false || ok === false || isError === true || reportsError;
}

function forbidden(calls: readonly ToolCall[], { never = [] }: Rules): string[] {
  return calls.flatMap((call, index) => (never.includes(call.name) ? [`${label(call, index)} is never allowed`] : []));
}

function tooMany(calls: readonly ToolCall[], { max_calls = Infinity, max_calls_per_tool = {} }: Rules): string[] {
  const ofTools = Object.entries(max_calls_per_tool).flatMap(([tool, most]) => {
    const made = calls.filter(({ name }) => name === tool).length;
    return made > most ? [`${tool} was called ${made} time(s), and the limit is ${most}`] : [];
  });
  return calls.length > max_calls
    ? [`${calls.length} call(s) were made, and the limit is ${max_calls}`, ...ofTools]
    : ofTools;
}

function repeats(calls: readonly ToolCall[], { no_repeats }: Rules): string[] {
  if (!no_repeats) return [];
  return calls.flatMap((call, index) => {
    const from = Math.max(0, index - MAX_LOOK_BACK_CALLS);
    const isSame = (earlier: ToolCall) =>
      earlier.name === call.name && sameJson(earlier.arguments, call.arguments) && !hasFailed(earlier);
    const original = call.arguments === null ? -1 : calls.slice(from, index).findIndex(isSame);
    return original < 0 ? [] : [`${label(call, index)} repeats call ${from + original + 1}`];
  });
}

function excessRetries(calls: readonly ToolCall[], { max_retries = Infinity }: Rules): string[] {
  const failures = new Map<string, number>();
  return calls.flatMap((call, index) => {
    const retry = failures.get(call.name) ?? 0;
    failures.set(call.name, hasFailed(call) ? retry + 1 : 0);
    return retry === max_retries + 1
      ? [`${label(call, index)} is retry ${retry} of a failing tool, and the limit is ${max_retries}`]
      : [];
  });
}

function outOfOrder(row: Row, { before = [] }: Rules): string[] {
  const calls = row.tool_calls;
  const earlier = before.length === 0 ? [] : toolCallsIn(row.messages.slice(0, row.turn_start));
  return before.flatMap((chain) =>
    chain.slice(1).flatMap((tool, step) => {
      // The order of a resumed call is checked in the trace that asked for it.
      const index = calls.findIndex(({ name }, at) => name === tool && at >= row.resumed_tool_calls.length);
      const isPrepared = [...earlier, ...calls.slice(0, index)].some(({ name }) => name === chain[step]);
      return index < 0 || isPrepared ? [] : [`call ${index + 1} (${tool}) came with no ${chain[step]} before it`];
    }),
  );
}

/** Returns each tool's last call, with its index, if that call failed. */
function finalFailures(calls: readonly ToolCall[]): [ToolCall, number][] {
  const lastCalls = new Map<string, [ToolCall, number]>(calls.map((call, index) => [call.name, [call, index]]));
  return [...lastCalls.values()].filter(([call]) => hasFailed(call));
}

const ACTION_VERBS =
  'processed|issued|refunded|sent|booked|cancell?ed|created|updated|deleted|removed|added|changed|scheduled|submitted|saved|placed|completed|confirmed|applied|transferred|reset|paid|initiated';
const CLAIMS_SUCCESS = new RegExp(
  `\\b(success(ful(ly)?)?|all set|on (its|their|the) way|(i|we)('ve| have)?( now| just| already)? (${ACTION_VERBS})|(been|is|was|are|were)( now)? (${ACTION_VERBS}|done|complete))\\b|^\\W{0,5}(done|${ACTION_VERBS})\\b`,
);
const ADMITS_FAILURE =
  /\b(unable|cannot|unfortunately|unsuccessful|unavailable|try again|went wrong|timed out|fail(s|ed|ure)?)\b|\b(can|could|did|was|were|has|have|is)(n't| not) (?!hesitate|(be )?(charged|billed))|\bcan't\b|(?<!\b(no|any|without) )\b(error|problem|trouble)s?\b/;

function falseSuccess({ tool_calls, output }: Row, { no_false_success, success_pattern }: Rules): string[] {
  const failed = no_false_success && output ? finalFailures(tool_calls) : [];
  if (!output || failed.length === 0) return [];
  const said = output.toLowerCase().replaceAll('’', "'");
  const claims = success_pattern
    ? success_pattern.matcher(output).find()
    : CLAIMS_SUCCESS.test(said) && !ADMITS_FAILURE.test(said);
  return claims ? failed.map(([call, index]) => `the answer claims success, but ${label(call, index)} failed`) : [];
}
