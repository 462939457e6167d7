import { z } from 'zod';
import { valueOrFile } from '../../datasets/file-setting.js';
import { readChatMessages } from '../../datasets/messages.js';
import { isFields } from '../../lib/json.js';
import type { ChatMessage, Row, ToolCall } from '../../model/row.js';
import { toolCallsIn } from '../../payloads/chat-message.js';
import { moduleWorkers } from '../../user-code/module.js';
import { Pool } from '../../user-code/pool.js';
import { defineEvaluator } from '../define.js';
import { callGap, messageGap, readAnswerKey } from '../evidence.js';
import { listFindings } from '../findings.js';
import type { Verdict } from '../verdict.js';
import { argumentMode, differences, isModule, override } from './arguments.js';
import { type Call, callsOf, compare, type Step } from './compare.js';

const config = z.strictObject({
  mode: z
    .enum(['strict', 'unordered', 'subset', 'superset'])
    .default('strict')
    .describe(
      "`strict`: the same roles and calls, message by message, with calls in any order inside a message. `unordered`: the same calls in any order. `subset`: only calls that the reference has. `superset`: at least the reference's calls.",
    ),
  args: argumentMode
    .default('exact')
    .describe(
      "How arguments are compared. `subset`: the agent may leave out some of the reference's top-level arguments. `superset`: it may add more.",
    ),
  overrides: z
    .record(z.string(), override)
    .default({})
    .describe(
      'Replaces `args` for the named tools. Each is a mode; a list of dot paths that must be equal; `{expression}`, CEL over `actual` and `expected`; or `{module, function, timeout}`, your own `(actual, expected) => boolean`.',
    ),
  reference: valueOrFile(readChatMessages)
    .optional()
    .describe("The correct run, as chat messages. A row's `expected.messages` overrides it."),
  partial_credit: z
    .boolean()
    .default(false)
    .describe('Score the fraction that matches, instead of true or false. Only 1 passes.'),
});

type Config = z.output<typeof config>;

/** Returns whether the user's override module said that two calls match. */
type ModuleMatcher = (actual: Call, expected: Call) => boolean;

export const trajectoryMatch = defineEvaluator({
  type: 'trajectory_match',
  summary:
    "Compares this turn's tool calls with a reference's, one to one, in the order that the model asked for them. Text, ids and results are never compared.",
  scoreType: ({ partial_credit }) => (partial_credit ? 'numeric' : 'boolean'),
  config,
  examples: [
    {
      mode: 'superset',
      args: 'ignore',
      overrides: {
        issue_refund: ['order_id'],
        search: { expression: 'actual.query.lowerAscii() == expected.query.lowerAscii()' },
      },
      reference: 'refund-path.json',
    },
  ],
  // Once a trace has made the reference's calls, no missing span can undo a `superset` match.
  evidence: ({ mode }, { kind }) =>
    mode === 'superset'
      ? { reads: [], tolerates: kind === 'session' ? [] : ['incomplete'] }
      : { reads: ['tool_calls'] },
  evaluate: (row, settings) =>
    judge(row, settings, () => {
      throw new Error('a module override needs a config file. Pass the function itself');
    }),
  slowWork(settings, { clock, resolvePath }) {
    const pools = new Map<string, Pool>();
    for (const [tool, rule] of Object.entries(settings.overrides)) {
      if (!isModule(rule)) continue;
      const launcher = moduleWorkers({ path: rule.module, name: rule.function, signature: 'row' }, resolvePath('.'));
      pools.set(tool, new Pool(launcher, clock, rule.timeout));
    }
    if (pools.size === 0) return undefined;
    return {
      concurrency: 1,
      close: async () => void (await Promise.all([...pools.values()].map((pool) => pool.close()))),
      evaluate: async (row) => [judge(row, settings, await askModules(row, settings, pools))],
    };
  },
});

function stepsOf(messages: readonly ChatMessage[], recorded: readonly ToolCall[] = []): Step[] {
  const unrecorded = new Set(recorded.flatMap((call) => (call.arguments === null ? [call.name] : [])));
  let number = 0;
  return messages.map((message) => ({
    role: message.role,
    calls: toolCallsIn([message]).map(({ name, arguments: given }, index) => {
      const isUnknown = unrecorded.has(name) && message.tool_calls?.[index]?.function.arguments === '';
      return { name, arguments: isUnknown ? undefined : given, number: ++number };
    }),
  }));
}

function bothSides(row: Row, settings: Config): { actual: Step[]; reference: Step[] } | undefined {
  const given = readAnswerKey(row, 'messages', readChatMessages) ?? settings.reference;
  if (!given) return undefined;
  // A turn starts after the system prompt, so the reference's leading system messages are dropped too.
  const afterSystem = row.turn_start > 0 ? given.findIndex(({ role }) => role !== 'system') : 0;
  const from = Math.max(0, afterSystem);
  return { actual: stepsOf(row.messages.slice(row.turn_start), row.tool_calls), reference: stepsOf(given.slice(from)) };
}

async function askModules(row: Row, settings: Config, pools: ReadonlyMap<string, Pool>): Promise<ModuleMatcher> {
  const { actual = [], reference = [] } = bothSides(row, settings) ?? {};
  const fitting = new Set<string>();
  for (const made of callsOf(actual)) {
    for (const wanted of callsOf(reference)) {
      const pool = made.name === wanted.name ? pools.get(made.name) : undefined;
      if (!pool || !isFields(made.arguments) || !isFields(wanted.arguments)) continue;
      const fits = await pool.call({ arguments: [made.arguments, wanted.arguments] });
      if (typeof fits !== 'boolean') throw new Error(`the override for ${made.name} must return true or false`);
      if (fits) fitting.add(`${made.number} ${wanted.number}`);
    }
  }
  return (made, wanted) => fitting.has(`${made.number} ${wanted.number}`);
}

function judge(row: Row, settings: Config, matchesInModule: ModuleMatcher): Verdict {
  const { mode, args, overrides, partial_credit } = settings;
  const sides = bothSides(row, settings);
  if (!sides) return { skipped: 'there is no reference: set reference, or give the row expected.messages' };
  const { actual, reference } = sides;

  const compareWith = (unknownFits: boolean) =>
    compare(mode, actual, reference, (made, wanted) => {
      const rule = (Object.hasOwn(overrides, made.name) ? overrides[made.name] : undefined) ?? args;
      if (made.arguments === undefined && unknownFits) return [];
      return differences(isModule(rule) ? () => matchesInModule(made, wanted) : rule, made.arguments, wanted.arguments);
    });
  const { findings, hasExtra, fraction } = compareWith(true);
  const passed = findings.length === 0;

  // Calls that are missing from the row could supply an expected call, or be extra ones.
  const gap = callGap(row) ?? (mode === 'strict' ? messageGap(row) : undefined);
  const isCertain = passed ? mode === 'superset' && callsOf(actual).length > 0 : hasExtra;
  if (gap && !isCertain) return { skipped: gap };
  if (passed && callsOf(actual).some((call) => call.arguments === undefined) && compareWith(false).findings.length > 0)
    return { skipped: 'the match depends on arguments that were not recorded' };
  return { value: partial_credit ? fraction : passed, passed, comment: passed ? undefined : listFindings(findings) };
}
