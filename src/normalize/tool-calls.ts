import { isFields, structured } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import type { ToolCall } from '../model/row.js';
import { lastUserText, sinceLastUser } from '../payloads/conversation.js';
import type { ToolRequest } from '../payloads/tool-call.js';
import { hasArguments, type ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { ANY_CALL, OpenRequests, SAME_ARGUMENTS, SAME_CALL, SAME_ID, SAME_NAME } from './open-requests.js';
import { LOOK_AHEAD, type ToolResultLookup, toolResultLookup } from './tool-result-lookup.js';
import type { ToolRun } from './tool-runs.js';
import { byTime, sorted } from './tree.js';

/** A tool call of this turn, with the model call that asked for it and the span that ran it, where those exist. */
export interface ToolUse {
  readonly call: ToolCall;
  readonly askedBy: ModelCall | undefined;
  readonly ranIn: Observation | undefined;
  readonly time: bigint;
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
  run: ToolRun | undefined;
}

/**
 * Finds the turn's tool calls. Each can appear in a model's output, in a tool span and in later prompts, and some SDK
 * gets each of these wrong. Outputs supply the requests and their order, and spans supply the results. Later prompts
 * only fill gaps, because they also repeat the tool calls of earlier turns.
 */
export function findToolUses(calls: readonly ModelCall[], runs: readonly ToolRun[]): readonly ToolUse[] {
  const asked: Requested[] = [];
  calls.forEach((by, index) => {
    const lookup = lazy(() => toolResultLookup(calls, index));
    const dropped = by.requests.length === 0 && !by.failed && (by.text === '' || by.askedForTool);
    (dropped ? lookup() : by).requests.forEach((request, position) => {
      asked.push({ request, by, position, order: asked.length, lookup, run: undefined });
    });
  });
  const unasked = pairRuns(asked, runs);
  const uses = asked.map(askedUse);
  if (unasked.length === 0) return sorted(uses, byTime);
  return sorted([...uses, ...withoutResumed(unasked, calls[0]).map(unaskedUse)], byTime);
}

function askedUse({ request, by, position, lookup, run }: Requested): ToolUse {
  const fuller = hasArguments(request)
    ? request
    : run && isFields(run.arguments) && hasArguments(run) && request.arguments !== undefined
      ? run
      : [lookup().requests[position], run].find((each) => each?.name === request.name && hasArguments(each));
  // If prompts were recorded, then content capture is on, so missing arguments mean that there were none.
  const none = () => (lastUserText(by.prompt) === undefined ? null : {});
  const fromPrompt = run?.result === undefined ? lookup().resultOf(request, position) : undefined;
  const call = {
    id: request.id ?? run?.id ?? null,
    name: request.name,
    arguments: fuller?.arguments ?? request.arguments ?? run?.arguments ?? none(),
    result: run?.result ?? (fromPrompt?.text ? structured(fromPrompt.text) : null),
    error: run?.error ?? (fromPrompt?.failed ? fromPrompt.text || 'error' : null),
  };
  return { call, askedBy: by, ranIn: run?.observation, time: by.start };
}

function unaskedUse({ id, name, arguments: given, result, error, observation }: ToolRun): ToolUse {
  const call = { id: id ?? null, name, arguments: given ?? null, result: result ?? null, error: error ?? null };
  return { call, askedBy: undefined, ranIn: observation, time: observation.span.start };
}

/** Whether a model stopped to call a tool, and nothing in the trace says which. */
export function lacksToolCalls(calls: readonly ModelCall[], uses: readonly ToolUse[]): boolean {
  // Fast path: both lists are in time order, so usually the nth tool use belongs to the nth model call.
  if (calls.every((call, index) => uses[index]?.askedBy === call || !call.askedForTool)) return false;
  const accountedFor = new Set(uses.map(({ askedBy }) => askedBy));
  return !accountedFor.has(undefined) && calls.some((call) => !accountedFor.has(call) && call.askedForTool);
}

/** Whether a run retries an answered request: it has the same id, or repeats a run that failed or was paused. */
const isRetry = ({ request, run: earlier }: Requested, run: ToolRun) =>
  SAME_ID.holds(request, run) ||
  (Boolean(earlier?.error ?? earlier?.observation.controlFlowException) && SAME_CALL.holds(request, run));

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

/** Drops the runs that resume an interrupted trace. Such a tool call belongs to the trace that requested it. */
function withoutResumed(runs: readonly ToolRun[], firstCall: ModelCall | undefined): readonly ToolRun[] {
  if (!firstCall) return runs;
  const earlier = lazy(() => {
    const requests = sinceLastUser(firstCall.prompt).flatMap((each) => each.requests);
    return {
      ids: new Set(requests.map(({ id }) => id)),
      names: new Set(requests.map(({ name }) => name)),
      namesWithoutId: new Set(requests.filter(({ id }) => !id).map(({ name }) => name)),
    };
  });
  return runs.filter(({ id, name, observation }) => {
    if (observation.span.start > firstCall.start || observation.contains(firstCall.outermost)) return true;
    const { ids, names, namesWithoutId } = earlier();
    return !(id ? ids.has(id) || namesWithoutId.has(name) : names.has(name));
  });
}
