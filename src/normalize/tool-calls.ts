import { asFields, isFields, structured, toText } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import type { ToolCall } from '../model/row.js';
import { toChatMessage, toolCallsIn } from '../payloads/chat-message.js';
import { lastUserText, readConversation, sinceLastUser } from '../payloads/conversation.js';
import { unwrap } from '../payloads/envelope.js';
import type { Message } from '../payloads/message.js';
import type { ToolResult } from '../payloads/parts.js';
import { hasArguments, type ToolRequest } from '../payloads/tool-call.js';
import { DENIED } from './control-flow.js';
import { wrappers } from './main-calls.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import {
  ANY_CALL,
  OpenRequests,
  SAME_ARGUMENTS,
  SAME_CALL,
  SAME_ID,
  SAME_LONE_ARGUMENT,
  SAME_NAME,
} from './open-requests.js';
import { findOutputUses } from './output-tools.js';
import { LOOK_AHEAD, type ToolResultLookup, toolResultLookup } from './tool-result-lookup.js';
import type { ToolRun } from './tool-runs.js';
import { type Branch, byTime, sorted } from './tree.js';

/** A tool call of this turn, with the model call that asked for it and the span that ran it, where those exist. */
export interface ToolUse {
  readonly call: ToolCall;
  readonly askedBy: ModelCall | undefined;
  readonly ranIn: Observation | undefined;
  readonly time: bigint;
  /** Whether the model's provider ran the tool. */
  readonly isHosted: boolean;
}

/** Everything in a branch that looks like a tool call. */
export interface ToolActivity {
  /** The calls that were asked for in this trace. */
  readonly uses: readonly ToolUse[];
  /** The calls that an earlier trace asked for before it paused, and that ran in this one. */
  readonly resumed: readonly ToolUse[];
  /** The calls of an output tool, whose arguments are an answer. */
  readonly outputUses: readonly ToolUse[];
  /** Whether the model called a tool that the trace does not name. */
  readonly hasGap: boolean;
}

/** A model's request for a tool, with the run that has been matched to it. */
interface Requested {
  readonly request: ToolRequest;
  readonly by: ModelCall;
  /** The request's index among the requests of its model call. */
  readonly position: number;
  /** The request's index among all the requests of the branch. */
  readonly order: number;
  lookup(): ToolResultLookup;
  /** Whether its model call's prompt was recorded. */
  hasPrompt(): boolean;
  run: ToolRun | undefined;
}

/**
 * Finds the turn's tool calls. Each can appear in a model's output, in a tool span and in later prompts, and some SDK
 * gets each of these wrong. Outputs supply the requests and their order, and spans supply the results. Later prompts
 * only fill gaps, because they also repeat the tool calls of earlier turns.
 */
export function findToolActivity(branch: Branch, calls: readonly ModelCall[], runs: readonly ToolRun[]): ToolActivity {
  const asked: Requested[] = [];
  calls.forEach((by, index) => {
    const lookup = lazy(() => toolResultLookup(calls, index));
    const hasPrompt = lazy(() => lastUserText(by.prompt) !== undefined);
    requestsOf(by, index === calls.length - 1 ? branch : undefined, lookup).forEach((request, position) => {
      asked.push({ request, by, position, order: asked.length, lookup, hasPrompt, run: undefined });
    });
  });
  const unasked = pairRuns(asked, runs).filter((run) => !isGuardrail(run));
  const isResumed = resumedTest(calls[0]);
  const history = lazy(() => callsInHistory(calls[0]?.prompt ?? []));
  const resumed = unasked
    .filter((run) => isResumed(run) && run.observation.controlFlowException !== DENIED)
    .map((run) => unaskedUse(withHistory(run, history)));
  if (calls[0] && tracesOnlyModelCalls(branch)) resumed.push(...resumedWithoutSpan(branch, calls[0]));
  const own = unasked.filter((run) => !isResumed(run)).map(unaskedUse);
  const all = sorted(own.length === 0 ? asked.map(askedUse) : [...asked.map(askedUse), ...own], byTime);
  const outputUses = findOutputUses(all, calls);
  const isOutput = outputUses.length > 0 ? new Set(outputUses) : undefined;
  const uses = isOutput ? all.filter((use) => !isOutput.has(use)) : all;
  return { uses, resumed, outputUses, hasGap: lacksToolCalls(calls, all) };
}

/**
 * Returns what a call asked for. Some instrumentation drops that from the reply, but a later prompt repeats it. For the
 * last call, whose `branch` is given, the conversation that the run returned does.
 */
function requestsOf(call: ModelCall, branch: Branch | undefined, lookup: () => ToolResultLookup) {
  if (call.requests.length > 0 || call.failed) return call.requests;
  if (!branch) return call.text === '' || call.askedForTool || !call.fact('finishReason') ? lookup().requests : [];
  if (!call.askedForTool) return [];
  const returned = wrappers(branch, call).map(
    (each) => readConversation(unwrap(each.fact('output')))?.at(-1)?.requests,
  );
  return returned.find((requests) => requests?.length) ?? [];
}

/** MLflow labels the Agents SDK's guardrails as tools. A guardrail returns only its verdict, and mostly has no input. */
function isGuardrail(run: ToolRun): boolean {
  const keys = Object.keys(asFields(run.result) ?? {});
  const isVerdict = (key: string) =>
    /^tripwire_?triggered$/i.test(key) || (key === 'triggered' && run.arguments == null);
  return keys.some(isVerdict) && keys.every((key) => isVerdict(key) || /^(name|output_?info)$/i.test(key));
}

/** For each reply, the index of the message that holds each of its requests. */
const requestPlaces = new WeakMap<readonly Message[], ReadonlyMap<ToolRequest, number>>();

/** Returns the outcome of a hosted tool, which is in the same reply as the request. Gemini's have no ids. */
function hostedResult({ request, by }: Requested): ToolResult | undefined {
  const { completion } = by;
  const places =
    requestPlaces.get(completion) ??
    new Map(completion.flatMap(({ requests }, index) => requests.map((each) => [each, index] as const)));
  requestPlaces.set(completion, places);
  const next = (places.get(request) ?? -1) + 1;
  return completion.slice(next, next + LOOK_AHEAD).find(({ result }) => result && result.id === request.id)?.result;
}

function askedUse(requested: Requested): ToolUse {
  const { request, by, position, lookup, run } = requested;
  const isHosted = request.isHosted === true;
  const fuller = hasArguments(request)
    ? request
    : run && isFields(run.arguments) && hasArguments(run) && request.arguments !== undefined
      ? run
      : [lookup().requests[position], run].find((each) => each?.name === request.name && hasArguments(each));
  // If prompts were recorded, then content capture is on, so missing arguments mean that there were none.
  const none = () => (requested.hasPrompt() ? {} : null);
  const recorded = () => (isHosted ? hostedResult(requested) : lookup().resultOf(request, position));
  const fromPrompt = run?.result === undefined ? recorded() : undefined;
  const call = {
    id: request.id ?? run?.id ?? null,
    name: request.name,
    arguments: fuller?.arguments ?? request.arguments ?? run?.arguments ?? none(),
    result: run?.result ?? (fromPrompt?.text ? structured(fromPrompt.text) : null),
    error: run?.error ?? (fromPrompt?.failed ? fromPrompt.text || 'error' : null),
  };
  return { call, askedBy: by, ranIn: run?.observation, time: by.start, isHosted };
}

function unaskedUse({ id, name, arguments: given, result, error, observation }: ToolRun): ToolUse {
  const call = { id: id ?? null, name, arguments: given ?? null, result: result ?? null, error: error ?? null };
  return { call, askedBy: undefined, ranIn: observation, time: observation.span.start, isHosted: false };
}

/** Whether a model stopped to call a tool, and nothing in the trace says which. */
function lacksToolCalls(calls: readonly ModelCall[], uses: readonly ToolUse[]): boolean {
  if (uses.some(({ call }) => call.name === '')) return true;
  // Fast path: both lists are in time order, so usually the nth tool use belongs to the nth model call.
  if (calls.every((call, index) => uses[index]?.askedBy === call || !call.askedForTool)) return false;
  const accountedFor = new Set(uses.map(({ askedBy }) => askedBy));
  return !accountedFor.has(undefined) && calls.some((call) => !accountedFor.has(call) && call.askedForTool);
}

/**
 * Whether a run replaces the one that answered a request: it has the same id, or it repeats a run that failed, was
 * paused, or was another instrumentation's mere note of the request.
 */
function isRetry({ request, run: earlier }: Requested, run: ToolRun): boolean {
  if (SAME_ID.holds(request, run)) return true;
  const { controlFlowException, span } = earlier?.observation ?? run.observation;
  const isNote = earlier?.result === undefined && span.origin.scope !== run.observation.span.origin.scope;
  const isUnfinished = Boolean(earlier?.error ?? controlFlowException) || isNote;
  return isUnfinished && (SAME_CALL.holds(request, run) || SAME_LONE_ARGUMENT.holds(request, run));
}

/** Assigns each run to the request that it answers, and returns the runs that match no request. */
function pairRuns(asked: readonly Requested[], runs: readonly ToolRun[]): ToolRun[] {
  const open = new OpenRequests<Requested>();
  const answered: Requested[] = [];
  const unpaired: ToolRun[] = [];
  let next = 0;
  for (const run of runs) {
    const { start } = run.observation.span;
    while (next < asked.length && (asked[next] as Requested).by.start <= start) open.add(asked[next++] as Requested);
    const match =
      open.first(SAME_ID, run) ??
      open.first(SAME_CALL, run) ??
      (isFields(run.arguments) ? undefined : open.first(SAME_LONE_ARGUMENT, run)) ??
      answered.slice(-LOOK_AHEAD).findLast((each) => isRetry(each, run)) ??
      open.first(SAME_NAME, run) ??
      (hasArguments(run) ? open.first(SAME_ARGUMENTS, run) : run.isNamed ? undefined : open.first(ANY_CALL, run));
    if (match && !match.run) answered.push(match);
    if (match) match.run = run;
    else unpaired.push(run);
  }

  // A tool in another process has another clock, and may seem to start before it was asked for.
  while (next < asked.length) open.add(asked[next++] as Requested);
  return unpaired.filter((run) => {
    const [byId, byCall] = [open.first(SAME_ID, run), open.first(SAME_CALL, run)];
    const match = byId && byCall && byCall.order < byId.order ? byCall : (byId ?? byCall);
    if (match) match.run = run;
    return !match;
  });
}

const REFUSAL = /denied|declined|rejected|not approved/i;

/** A framework that traces its steps traces its tools too, so there a tool with no span did not run. */
function tracesOnlyModelCalls({ top, observations }: Branch): boolean {
  return top.role !== 'llm' && observations.every((each) => each === top || !['tool', 'chain'].includes(each.role));
}

/** Where tools have no spans, a run that resumes shows only by its first prompt, which ends with their results. */
function resumedWithoutSpan({ top }: Branch, first: ModelCall): ToolUse[] {
  const { prompt } = first;
  if (prompt.at(-1)?.role !== 'tool') return [];
  const step = prompt.slice(prompt.findLastIndex(({ role }) => role !== 'tool'));
  return toolCallsIn(step.map(toChatMessage))
    .filter(({ result }) => result !== null && !REFUSAL.test(toText(result).slice(0, 300)))
    .map((call) => ({ call, askedBy: undefined, ranIn: undefined, time: top.span.start, isHosted: false }));
}

/** Indexes the tool calls of a prompt's last turn: the first with each id, and the last with each name. */
function callsInHistory(prompt: readonly Message[]) {
  const calls = toolCallsIn(sinceLastUser(prompt).map(toChatMessage));
  return {
    byId: new Map<unknown, ToolCall>(calls.toReversed().map((call) => [call.id, call])),
    byName: new Map(calls.map((call) => [call.name, call])),
  };
}

/** Fills in what a resumed run's span lacks from the prompt that followed it. */
function withHistory(run: ToolRun, history: () => ReturnType<typeof callsInHistory>): ToolRun {
  if (run.arguments !== undefined && run.result !== undefined) return run;
  const same = history().byId.get(run.id) ?? history().byName.get(run.name);
  return { ...run, arguments: run.arguments ?? same?.arguments, result: run.result ?? same?.result };
}

/** Returns a test for whether a run resumes a paused trace: the first prompt has its request, and it ran before that. */
function resumedTest(firstCall: ModelCall | undefined): (run: ToolRun) => boolean {
  if (!firstCall) return () => false;
  const earlier = lazy(() => {
    const turn = sinceLastUser(firstCall.prompt);
    const requests = turn.flatMap((each) => each.requests);
    return {
      hasOnlyResults: requests.length === 0 && turn.some(({ role }) => role === 'tool'),
      ids: new Set(requests.map(({ id }) => id)),
      names: new Set(requests.map(({ name }) => name)),
    };
  });
  return ({ id, name, observation }) => {
    if (observation.span.start > firstCall.start || observation.contains(firstCall.outermost)) return false;
    const { hasOnlyResults, ids, names } = earlier();
    // Instrumentation that drops requests from a prompt keeps their results. Some also gives the requests other ids.
    return hasOnlyResults || names.has(name) || (id !== undefined && ids.has(id));
  };
}
