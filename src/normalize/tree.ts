import { groupBy } from '../lib/lists.js';
import { hasRemoteParent, type Span, type Trace } from '../model/span.js';
import type { ConventionMatcher } from './convention-matcher.js';
import { Observation } from './observation.js';

export interface Timed {
  readonly start: bigint;
  readonly end: bigint;
}

export function compareTimes(a: bigint, b: bigint): number {
  return a < b ? -1 : a > b ? 1 : 0;
}

/** Orders by start, end, then id. Start times often tie, and the result must not depend on arrival order. */
export function inTimeOrder(a: Span, b: Span): number {
  return compareTimes(a.start, b.start) || compareTimes(a.end, b.end) || (a.spanId < b.spanId ? -1 : 1);
}

export const bySpanTime = (a: Observation, b: Observation) => inTimeOrder(a.span, b.span);

export const byTime = (a: { time: bigint }, b: { time: bigint }) => compareTimes(a.time, b.time);

const SHORT_LIST = 16;

/** Returns a sorted copy. Short lists get an insertion sort, because `sort` allocates about 1 KB on every call. */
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

/** The tolerance for comparing times. SDKs round start times, so a child can appear to outlast its parent. */
export const ROUNDING_NS = 5_000_000n;

export function encloses(outer: Timed, inner: Timed): boolean {
  return outer.start <= inner.start + ROUNDING_NS && inner.end <= outer.end + ROUNDING_NS;
}

/** A span's children, and its observation once that has been created. */
interface TreeNode {
  readonly children: Span[];
  observation: Observation | undefined;
}

/** Creates an observation for each span of a trace, in depth-first order with siblings in time order. */
export function observe(trace: Trace, matcher: ConventionMatcher): Observation[] {
  const spans = sorted(trace.spans, inTimeOrder);
  const all = trace.logs.length === 0 ? trace.logs : sorted(trace.logs, byTime);
  const logs = { all, bySpan: all.length === 0 ? undefined : groupBy(all, ({ spanId }) => spanId) };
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
      node.observation = new Observation(span, logs, parent, observations.length, matcher);
      observations.push(node.observation);
      for (let child = node.children.pop(); child; child = node.children.pop()) stack.push(child);
    }
  };
  descend(tops.reverse());
  // Spans in a parent cycle cannot be reached from any top span, so the traversal restarts from each of them.
  if (observations.length < nodes.size) descend(spans.toReversed());

  for (let index = observations.length - 1; index > 0; index--) {
    const { parent, lastIndex } = observations[index] as Observation;
    if (parent) parent.lastIndex = Math.max(parent.lastIndex, lastIndex);
  }
  return observations;
}

/** The spans that one row describes: a whole trace, or one span and its descendants. */
export interface Branch {
  /** In depth-first order, so a parent comes before its children. */
  readonly observations: readonly Observation[];
  /** The root span, or the best substitute when the root is missing. */
  readonly top: Observation;
  readonly hasRoot: boolean;
  /** Whether `top` covers the whole run, so that there is no sign of missing spans. */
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

/** Returns a function that finds a span's nearest ancestor in the branch for which `matches` is true. */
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

/** Takes an ancestor of one of the branch's spans, and returns it only if it is in the branch too. */
export function ifWithin({ observations }: Branch, above: Observation | undefined): Observation | undefined {
  return above && above.index >= (observations[0] as Observation).index ? above : undefined;
}

/** Whether a span is inside a tool, retriever or guardrail of the branch, other than the branch's top span. */
export function isInAuxiliary(branch: Branch, { auxiliary }: Observation): boolean {
  return ifWithin(branch, auxiliary === branch.top ? auxiliary.auxiliary : auxiliary) !== undefined;
}

/** Returns the given spans and all their ancestors in the branch. */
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
