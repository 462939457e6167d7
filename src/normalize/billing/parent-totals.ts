import { type Tokens, UNKNOWN_TOKENS } from '../../model/prices.js';
import type { Analysis } from '../analysis.js';
import { ModelCall } from '../model-call.js';
import type { Observation } from '../observation.js';
import { enclosed } from '../time-index.js';
import { type Branch, compareTimes, ifWithin, nearestAbove, withAncestors } from '../tree.js';
import type { OtherCalls } from './other-calls.js';
import { notesOnSpan } from './span-notes.js';

/** What a span that is not a model call adds to the calls under it. */
export interface ParentTotal {
  readonly call: ModelCall;
  /** The span's usage, less what the calls under it report. */
  readonly tokens: Tokens | undefined;
  /**
   * A `whole` total stands for calls that report nothing, and a `remainder` for what its calls do not report. A
   * `doubtful` one exceeds its calls, but may be a running total, so it is not counted.
   */
  readonly part: 'whole' | 'remainder' | 'doubtful';
}

function statesCost(span: Observation): boolean {
  const notes = notesOnSpan(span);
  return (span.fact('costNanodollars') ?? notes?.charge ?? notes?.estimate) !== undefined;
}

/** Finds the parent spans whose usage or cost counts. A parent mostly repeats what its calls report. */
export function findParentTotals(analysis: Analysis, others: OtherCalls): ParentTotal[] {
  const { branch, calls } = analysis;
  const reporting = branch.observations.filter(
    (each) =>
      !others.spans.has(each) &&
      ((each.role !== 'retriever' && each.fact('usage')) || (each.role !== 'llm' && statesCost(each))),
  );
  // Fast path: usually only the calls' own spans report usage.
  if (reporting.every((each, index) => calls[index]?.outermost === each)) return [];
  const callSpans = new Set(calls.flatMap((call) => call.spans));
  const counted = new Set(calls.flatMap((call) => (call.tokens || call.spans.some(statesCost) ? call.spans : [])));
  const holdsCounted = withAncestors(branch, counted);
  // A helper span inside a model call repeats that call's usage.
  const isPartOfCall = (each: Observation) =>
    !each.isCallBoundary && counted.has(ifWithin(branch, each.callBoundary) as Observation);
  const parents = reporting.filter((each) => !callSpans.has(each) && !isPartOfCall(each));
  const wholes = findWholes(
    branch,
    // A model span that is no call, and has none under it, only reports other calls.
    parents.filter((each) => !holdsCounted.has(each) && (each.role !== 'llm' || each.lastIndex > each.index)),
    counted,
    others,
  );
  return [
    ...wholes,
    ...findRemainders(
      analysis,
      parents.filter((each) => holdsCounted.has(each)),
      wholes,
    ),
  ];
}

function findWholes(
  branch: Branch,
  candidates: readonly Observation[],
  counted: ReadonlySet<Observation>,
  others: OtherCalls,
): ParentTotal[] {
  if (candidates.length === 0) return [];
  // A call whose parent span never arrived may belong under any span that was running at the time.
  const topAbove = nearestAbove(branch, ({ parent }) => !parent);
  const treeOf = (each: Observation) => topAbove(each) ?? each;
  const ranDuring = enclosed(
    [...counted].map((each) => ({ start: each.span.start, end: each.span.end, group: treeOf(each) })),
  );
  const holdsOther = withAncestors(branch, others.spans.keys());
  const holdsUsage = withAncestors(
    branch,
    candidates.filter(({ tokens }) => tokens),
  );
  const totals: ParentTotal[] = [];
  for (const candidate of candidates) {
    const { tokens, role, span } = candidate;
    if (totals.at(-1)?.call.outermost.contains(candidate)) continue;
    // With no output, a span above an embedding only repeats it. A cost alone may repeat any usage under it.
    if ((!tokens?.output && holdsOther.has(candidate)) || (!tokens && holdsUsage.has(candidate))) continue;
    const repeatsAnyCall = !tokens && role !== 'tool';
    if (!ranDuring(span, ({ group }) => repeatsAnyCall || group !== treeOf(candidate)))
      totals.push({ call: new ModelCall(candidate), tokens, part: 'whole' });
  }
  return totals;
}

/** These frameworks add up usage over the life of an agent object, so a turn's total includes the earlier turns. */
const RUNNING_TOTALS = /strands|crewai|smolagents/i;

/** This framework's agent totals the steps of one run, without its sub-agents. Its model span has only the last step. */
const OWN_STEPS_ONLY = /voltagent/i;

/** How many of a trace's parents are examined for a remainder. The limit keeps the work linear. */
const MAX_REMAINDERS = 64;

const COUNTS = ['input', 'output', 'cacheRead', 'cacheWrite', 'cacheWriteHour', 'reasoning'] as const;

function combine(a: Tokens, b: Tokens, sign: 1 | -1): Tokens {
  const sum = { ...UNKNOWN_TOKENS };
  for (const count of COUNTS) sum[count] = Math.max(0, (a[count] ?? 0) + sign * (b[count] ?? 0));
  sum.cacheWriteHour = Math.min(sum.cacheWriteHour, sum.cacheWrite);
  return sum;
}

/** Finds the parents whose usage exceeds that of everything under them, innermost first. */
function findRemainders(
  analysis: Analysis,
  parents: readonly Observation[],
  wholes: readonly ParentTotal[],
): ParentTotal[] {
  const candidates = new Set(
    parents.filter((each) => each.tokens && !RUNNING_TOTALS.test(`${each.span.origin.scope} ${each.fact('provider')}`)),
  );
  if (candidates.size === 0) return [];
  const { branch, calls } = analysis;
  const candidateAbove = nearestAbove(branch, (each) => candidates.has(each));
  const under = new Map<Observation, Tokens>();
  const addTo = (parent: Observation | undefined, tokens: Tokens | undefined) => {
    if (parent && tokens) under.set(parent, combine(under.get(parent) ?? UNKNOWN_TOKENS, tokens, 1));
  };
  for (const { spans, tokens } of calls) for (const parent of new Set(spans.map(candidateAbove))) addTo(parent, tokens);
  for (const { call, tokens } of wholes) addTo(candidateAbove(call.outermost), tokens);
  const direct = new Map(under);

  const totals: ParentTotal[] = [];
  let examined = 0;
  for (const parent of [...candidates].reverse()) {
    const isOwnOnly = OWN_STEPS_ONLY.test(parent.span.origin.scope);
    const sum = (isOwnOnly ? direct : under).get(parent);
    const rest = sum && combine(parent.tokens as Tokens, sum, -1);
    // A call adds to both sides. A difference on one side comes from counting cached or reasoning tokens another way.
    if (rest?.input && rest.output && !isOnlyRecounted(rest, parent.tokens as Tokens)) {
      const part = isOwnOnly
        ? 'remainder'
        : examined++ < MAX_REMAINDERS
          ? judgeRemainder(analysis, parent)
          : 'doubtful';
      if (part) totals.push({ call: new ModelCall(parent), tokens: part === 'remainder' ? rest : undefined, part });
      if (part === 'remainder') addTo(parent, rest);
    }
    addTo(candidateAbove(parent), under.get(parent));
  }
  return totals;
}

function isOnlyRecounted(rest: Tokens, whole: Tokens): boolean {
  return rest.input === whole.cacheRead + whole.cacheWrite && rest.output === whole.reasoning;
}

/** Decides whether what a parent has beyond its calls was spent in this run, or before it. */
function judgeRemainder({ branch, calls }: Analysis, parent: Observation): ParentTotal['part'] | undefined {
  const isOwn = ({ spans }: ModelCall) => spans.some((span) => parent.contains(span));
  const [own, outside] = [calls.filter(isOwn), calls.filter((call) => !isOwn(call) && call.tokens)];
  // Agents that share one counter, as Pydantic AI's do, include calls that are charged elsewhere in the trace.
  if (outside.some((call) => call.start < parent.span.end)) return undefined;
  // The row of one span cannot see those calls.
  if (!ifWithin(branch, parent.parent) && parent.auxiliary) return undefined;

  // A tool that ran before any call had ended was asked for by a step that has no usage of its own.
  const [firstEnd = parent.span.end] = own.map(({ end }) => end).sort(compareTimes);
  const hasHiddenStep =
    own.some((call) => !call.tokens && !call.failed) ||
    branch.observations.some((each) => each.role === 'tool' && parent.contains(each) && each.span.end < firstEnd);
  if (hasHiddenStep) return 'remainder';
  // A running total has nothing before the first turn of a conversation.
  const questions = own[0]?.prompt.filter(({ role }) => role === 'user').length;
  return questions === 1 ? 'remainder' : 'doubtful';
}
