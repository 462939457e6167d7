import { asFields, sameJson } from '../lib/json.js';
import type { Tokens } from '../model/prices.js';
import { nameForms } from '../pricing/model-names.js';
import { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { type Branch, encloses, ifWithin, inTimeOrder, overlap, sorted } from './tree.js';

// These limits keep the work linear in the size of a trace.
/** How many of the following calls, in start order, each call is compared with. */
const MAX_NEIGHBOURS = 512;
/** Each call keeps an equal share of this many possible duplicates, but at least `MIN_CANDIDATES`. */
const MAX_PAIRS = 300_000;
const MIN_CANDIDATES = 32;
/** How many of a model span's calls, earliest first, are compared with the model span that contains it. */
const MAX_PASSED_UP = 16;

/**
 * Returns a branch's model calls in time order, with duplicate spans merged. Duplicates are nested when a framework
 * wraps an SDK that traces itself, and side by side when two instrumentations take their parents from different
 * contexts. A model span that contains several successful calls is only a wrapper, and is not counted.
 */
export function findModelCalls(branch: Branch): readonly ModelCall[] {
  const { observations } = branch;
  const outermost: ModelCall[] = [];
  let innerCalls: Map<Observation, ModelCall[]> | undefined;
  for (let index = observations.length - 1; index >= 0; index--) {
    const span = observations[index] as Observation;
    if (span.role !== 'llm' || onlyPrepares(span)) continue;
    const inner = innerCalls?.get(span);
    const calls = inner ? withOuterSpan(span, joinSideBySide(inner)) : [new ModelCall(span)];
    const parent = ifWithin(branch, span.callBoundary);
    if (parent?.role !== 'llm') {
      for (const call of calls) outermost.push(call);
      continue;
    }
    innerCalls ??= new Map();
    const siblings = innerCalls.get(parent) ?? [];
    innerCalls.set(parent, siblings);
    for (const [rank, call] of sorted(calls, byStart).entries())
      (rank < MAX_PASSED_UP ? siblings : outermost).push(call);
  }
  return joinReports(joinSideBySide(outermost));
}

/** No model answers this quickly, so a shorter span only reports a call. */
const INSTANT_NS = 1_000_000n;
/** How many earlier calls such a span is compared with. */
const MAX_REPORTED = 32;

const isInstant = ({ start, end }: ModelCall) => end - start < INSTANT_NS;

/** Merges each span that reports an earlier call, such as Logfire's at the end of a stream, into that call. */
function joinReports(calls: readonly ModelCall[]): readonly ModelCall[] {
  if (calls.length < 2 || !calls.some(isInstant)) return calls;
  const joined: ModelCall[] = [];
  const reported = new Set<ModelCall>();
  for (const call of calls) {
    const recent = isInstant(call) && call.tokens ? joined.slice(-MAX_REPORTED) : [];
    const open = recent.filter((each) => !isInstant(each) && !each.failed && !reported.has(each));
    const earlier = open.find((each) => isSameResponse(each, call)) ?? open.find((each) => awaitsReport(each, call));
    if (!earlier) {
      if (!isSumOfLast(call, recent)) joined.push(call);
    } else {
      const whole = new ModelCall(earlier.outermost, [...call.spans, ...earlier.spans.slice(0, -1)]);
      joined[joined.lastIndexOf(earlier)] = whole;
      reported.add(whole);
    }
  }
  return joined;
}

/** Whether a span only adds up the latest calls, as AG2's does when a sub-agent has finished. */
function isSumOfLast({ tokens, completion }: ModelCall, calls: readonly ModelCall[]): boolean {
  let [input, output] = [0, 0];
  return calls.toReversed().some((call, index) => {
    input += call.tokens?.input ?? 0;
    output += call.tokens?.output ?? 0;
    return index > 0 && input === tokens?.input && output === tokens.output && completion.length === 0;
  });
}

function isSameResponse(a: ModelCall, b: ModelCall): boolean {
  if (a.responseId && b.responseId) return a.responseId === b.responseId;
  return (
    a.tokens !== undefined && b.tokens !== undefined && sameCounts(a.tokens, b.tokens) && sameModel(a.model, b.model)
  );
}

/** Whether a call's span ended before its response, and the same instrumentation wrote the report. */
function awaitsReport(call: ModelCall, report: ModelCall): boolean {
  const isOfScope = call.outermost.span.origin.scope === report.outermost.span.origin.scope;
  return isOfScope && !call.tokens && call.completion.length === 0 && sameModel(call.requestModel, report.requestModel);
}

/** LlamaIndex marks every method of a model's class as a model span, even one that only returns the request to send. */
function onlyPrepares(span: Observation): boolean {
  const returned = span.tokens ? undefined : asFields(span.fact('output'));
  return returned !== undefined && 'messages' in returned && 'tools' in returned;
}

/** Decides whether a model span duplicates one of the calls under it, only wraps them, or is another call. */
function withOuterSpan(span: Observation, inner: readonly ModelCall[]): readonly ModelCall[] {
  const outer = new ModelCall(span);
  // When a context outlives its span, the next call looks like a child, so only calls during the span count.
  const during = inner.filter((call) => call.start < outer.end || encloses(outer, call));
  const succeeded = during.filter((call) => !call.failed);
  if (succeeded.length > 1) return inner;
  // Failed attempts remain separate calls. The outer span duplicates the final attempt.
  const duplicate = succeeded[0] ?? (outer.failed || !outer.tokens ? during.at(-1) : undefined);
  if (!duplicate || areDistinctResponses(outer, duplicate)) return [...inner, outer];
  return inner.map((call) => (call === duplicate ? new ModelCall(span, duplicate.spans) : call));
}

/** Gateways rewrite response ids, so two responses are distinct only if their output token counts differ too. */
function areDistinctResponses(a: ModelCall, b: ModelCall): boolean {
  return differ(a.responseId, b.responseId) && differ(a.tokens?.output, b.tokens?.output);
}

function differ<Value>(a: Value | undefined, b: Value | undefined): boolean {
  return a !== undefined && b !== undefined && a !== b;
}

const byStart = (a: ModelCall, b: ModelCall) => inTimeOrder(a.outermost.span, b.outermost.span);

/** Merges calls that overlap in time and record the same request. */
function joinSideBySide(latestFirst: readonly ModelCall[]): readonly ModelCall[] {
  if (latestFirst.length < 2) return latestFirst;
  const calls = sorted(latestFirst.toReversed(), byStart);
  if (calls.every((call, index) => index === 0 || (calls[index - 1] as ModelCall).end < call.start)) return calls;

  const joinedInto = new Map<ModelCall, ModelCall>();
  const current = (call: ModelCall) => {
    let latest = call;
    for (let next = joinedInto.get(latest); next; next = joinedInto.get(latest)) latest = next;
    if (latest !== call) joinedInto.set(call, latest);
    return latest;
  };
  for (const pair of calls.flatMap(pairsOf).sort(strongestFirst)) {
    const a = current(pair.a);
    const b = current(pair.b);
    if (a === b || !mayBeSameCall(a, b)) continue;
    const [outer, inner] = a.end - a.start >= b.end - b.start ? [a, b] : [b, a];
    const joined = new ModelCall(outer.outermost, [...inner.spans, ...outer.spans.slice(0, -1)]);
    joinedInto.set(a, joined).set(b, joined);
  }
  return [...new Set(calls.map(current))];
}

/** The highest `matchStrength`. */
const CERTAIN = 5;

interface Pair {
  readonly a: ModelCall;
  readonly b: ModelCall;
  readonly strength: number;
  readonly distance: number;
}

/** Parallel calls can look alike, so the strongest matches are merged first, and then the closest in time. */
const strongestFirst = (x: Pair, y: Pair) => y.strength - x.strength || x.distance - y.distance;

/** Pairs `a` with each later call that may be its duplicate. */
function pairsOf(a: ModelCall, index: number, calls: readonly ModelCall[]): Pair[] {
  const pairs: Pair[] = [];
  const maxCandidates = Math.max(MIN_CANDIDATES, Math.floor(MAX_PAIRS / calls.length));
  const beyond = Math.min(calls.length, index + 1 + MAX_NEIGHBOURS);
  for (let next = index + 1, certain = 0; next < beyond && certain < maxCandidates; next++) {
    const b = calls[next] as ModelCall;
    if (b.start > a.end) break;
    const strength = mayBeSameCall(a, b) && overlap(a, b) ? matchStrength(a, b) : 0;
    if (strength === CERTAIN) certain++;
    if (strength > 0)
      pairs.push({ a, b, strength, distance: Number(b.start - a.start) + Math.abs(Number(a.end - b.end)) });
  }
  return pairs.length > maxCandidates ? pairs.sort(strongestFirst).slice(0, maxCandidates) : pairs;
}

const idOf = (call: ModelCall) => call.responseId ?? call.requests[0]?.id;

/** Spans from one instrumentation are separate calls, unless they are identical because it was installed twice. */
function mayBeSameCall(a: ModelCall, b: ModelCall): boolean {
  if (!a.spans.some((x) => b.spans.some((y) => x.span.origin.scope === y.span.origin.scope))) return true;
  return (
    idOf(a) !== undefined &&
    idOf(a) === idOf(b) &&
    sameJson(a.completion, b.completion) &&
    sameJson(a.tokens, b.tokens) &&
    sameJson(a.prompt, b.prompt)
  );
}

/** Rates how likely two overlapping calls are to be duplicates, by the best evidence that both have. 0 means no. */
function matchStrength(a: ModelCall, b: ModelCall): number {
  if (a.responseId && a.responseId === b.responseId) return CERTAIN;
  if (a.failed !== b.failed) return 0;
  const [requestA, requestB] = [a.requests[0]?.id, b.requests[0]?.id];
  if (requestA && requestB) return requestA === requestB ? 4 : 0;
  if (a.responseId && b.responseId) return 0;
  if (a.tokens && b.tokens) return sameCounts(a.tokens, b.tokens) ? 3 : 0;
  if (!sameModel(a.model, b.model)) return 0;
  if (a.text && b.text) return a.text === b.text ? 2 : 0;
  return encloses(a, b) || encloses(b, a) ? 1 : 0;
}

function sameModel(a: string | undefined, b: string | undefined): boolean {
  if (a === undefined || b === undefined || a === b) return true;
  const forms = nameForms(a);
  return nameForms(b).some((form) => forms.includes(form));
}

/** Whether token counts agree, allowing for one span that leaves cached tokens out of its input. */
function sameCounts(a: Tokens, b: Tokens): boolean {
  const gap = Math.abs((a.input ?? 0) - (b.input ?? 0));
  const cache = Math.max(a.cacheRead, b.cacheRead) + Math.max(a.cacheWrite, b.cacheWrite);
  return !differ(a.output, b.output) && (!differ(a.input, b.input) || gap === cache);
}
