import { hasRemoteParent, type LogRecord, type Span, type Trace } from '../model/span.js';
import type { ConventionMatcher } from './convention-matcher.js';
import { Observation } from './observation.js';

export interface Timed {
  readonly start: bigint;
  readonly end: bigint;
}

export function compareTimes(a: bigint, b: bigint): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** By start, then end, then id. Start times are often whole milliseconds, and arrival order must never decide. */
export function inTimeOrder(a: Span, b: Span): number {
  return compareTimes(a.start, b.start) || compareTimes(a.end, b.end) || (a.spanId < b.spanId ? -1 : 1);
}

export const bySpanTime = (a: Observation, b: Observation) => inTimeOrder(a.span, b.span);

const SHORT_LIST = 16;

/** Most lists are short and nearly in order already, and `sort` allocates about a kilobyte even for those. */
export function sorted<Item>(items: readonly Item[], compare: (a: Item, b: Item) => number): readonly Item[] {
  if (items.length > SHORT_LIST) return items.toSorted(compare);
  const inOrder = items.slice();
  for (let next = 1; next < inOrder.length; next++) {
    const item = inOrder[next] as Item;
    let place = next;
    for (; place > 0 && compare(item, inOrder[place - 1] as Item) < 0; place--)
      inOrder[place] = inOrder[place - 1] as Item;
    inOrder[place] = item;
  }
  return inOrder;
}

export function overlap(a: Timed, b: Timed): boolean {
  return (a.start < b.end && b.start < a.end) || (a.start === b.start && a.end === b.end);
}

/** Rounded start times let a child overrun its parent a little. */
export const ROUNDING_NS = 5_000_000n;

export function encloses(outer: Timed, inner: Timed): boolean {
  return outer.start <= inner.start + ROUNDING_NS && inner.end <= outer.end + ROUNDING_NS;
}

function logsBySpan(logs: readonly LogRecord[]): Map<string, LogRecord[]> {
  const groups = new Map<string, LogRecord[]>();
  for (const record of sorted(logs, (a, b) => compareTimes(a.time, b.time))) {
    const group = groups.get(record.spanId);
    if (group) group.push(record);
    else groups.set(record.spanId, [record]);
  }
  return groups;
}

/** The spans that name one id as their parent, and the observation of that id once it is made. */
interface TreeNode {
  readonly children: Span[];
  observation: Observation | undefined;
}

/** A trace's spans, each followed by its descendants, with siblings in time order. */
export function observe(trace: Trace, matcher: ConventionMatcher): Observation[] {
  const spans = sorted(trace.spans, inTimeOrder);
  const logs = trace.logs.length === 0 ? undefined : logsBySpan(trace.logs);
  const nodes = new Map<string, TreeNode>();
  for (const { spanId } of spans) nodes.set(spanId, { children: [], observation: undefined });
  const tops: Span[] = [];
  for (const span of spans) (nodes.get(span.parentSpanId)?.children ?? tops).push(span);

  const observations: Observation[] = [];
  const descend = (stack: Span[]) => {
    for (let span = stack.pop(); span; span = stack.pop()) {
      const node = nodes.get(span.spanId) as TreeNode;
      if (node.observation) continue;
      const parent = nodes.get(span.parentSpanId)?.observation;
      node.observation = new Observation(span, logs?.get(span.spanId), parent, observations.length, matcher);
      observations.push(node.observation);
      for (let child = node.children.pop(); child; child = node.children.pop()) stack.push(child);
    }
  };
  descend(tops.reverse());
  // Spans that are each other's parents hang from nothing, so every span is tried as a top after the real ones.
  if (observations.length < nodes.size) descend(spans.toReversed());

  for (let index = observations.length - 1; index > 0; index--) {
    const { parent, lastIndex } = observations[index] as Observation;
    if (parent) parent.lastIndex = Math.max(parent.lastIndex, lastIndex);
  }
  return observations;
}

/** The spans that one row is about: a whole trace, or one span and its descendants. */
export interface Branch {
  /** Parents first. */
  readonly observations: readonly Observation[];
  /** The root, or the best stand-in for it. */
  readonly top: Observation;
  readonly hasRoot: boolean;
  /** Whether `top` spans the whole run, so that nothing suggests more is to come. */
  readonly isComplete: boolean;
}

export function wholeTrace(trace: Trace, observations: readonly Observation[]): Branch {
  const tops = observations.filter(({ parent }) => !parent);
  const [first] = tops;
  if (!first) throw new Error('a trace has no spans');
  const root =
    (trace.rootId === undefined ? undefined : observations.find(({ span }) => span.spanId === trace.rootId)) ??
    tops.find(({ span }) => span.parentSpanId === '') ??
    (tops.length === 1 && hasRemoteParent(first.span) ? first : undefined);
  if (root) return { observations, top: root, hasRoot: true, isComplete: true };

  const longest = tops.reduce((best, each) =>
    each.span.end > best.span.end && encloses(each.span, best.span) ? each : best,
  );
  const isWrapper = longest.role === 'agent' || longest.lastIndex > longest.index || longest.role === 'chain';
  const isWhole = isWrapper && longest.role !== 'llm' && tops.every(({ span }) => encloses(longest.span, span));
  return { observations, top: longest, hasRoot: false, isComplete: isWhole };
}

export function subtree(top: Observation, observations: readonly Observation[]): Branch {
  return { observations: observations.slice(top.index, top.lastIndex + 1), top, hasRoot: true, isComplete: true };
}

/** For each observation, the nearest one above it in the branch that `matches`. */
export function nearestAbove(
  { observations }: Branch,
  matches: (observation: Observation) => boolean,
): (observation: Observation) => Observation | undefined {
  const offset = observations[0]?.index ?? 0;
  const nearest: (Observation | undefined)[] = [];
  for (const { parent } of observations) {
    const inBranch = parent !== undefined && parent.index >= offset;
    nearest.push(inBranch ? (matches(parent) ? parent : nearest[parent.index - offset]) : undefined);
  }
  return ({ index }) => nearest[index - offset];
}

/** A span above one of the branch, unless it is outside the branch. */
export function ifWithin({ observations }: Branch, above: Observation | undefined): Observation | undefined {
  return above && above.index >= (observations[0] as Observation).index ? above : undefined;
}

/** Whether a span is inside a tool, a retriever or a guardrail, other than the one that the branch is about. */
export function isInAuxiliary(branch: Branch, { auxiliary: aside }: Observation): boolean {
  return ifWithin(branch, aside === branch.top ? aside.auxiliary : aside) !== undefined;
}

/** The given spans of a branch, and all of it that contain one of them. */
export function withAncestors(branch: Branch, observations: Iterable<Observation>): Set<Observation> {
  const found = new Set<Observation>();
  for (const observation of observations) {
    let each: Observation | undefined = observation;
    while (each && !found.has(each)) {
      found.add(each);
      each = ifWithin(branch, each.parent);
    }
  }
  return found;
}
