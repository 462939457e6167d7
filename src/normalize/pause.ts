import { asFields, asList, asText } from '../lib/json.js';
import { unwrap } from '../payloads/envelope.js';
import type { Analysis } from './analysis.js';
import { isPause } from './control-flow.js';
import { lastCall, wrappers } from './main-calls.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import type { ToolUse } from './tool-calls.js';

/** A result lists what it is waiting for under one of these keys. */
const PENDING_KEYS = ['__interrupt__', 'interrupts', 'interruptions', 'approvals'];
const STATUS_KEYS = ['status', 'finishReason', 'finish_reason', 'stop_reason', 'stopReason'];
const PAUSED_STATUS =
  /^(paused|suspended|interrupt(ed)?|(awaiting|pending|needs|requires)[_-]approval|input[_-]required)$/i;

/** Whether the run stopped to wait for a person. An exception, the model's last reply or the run's result shows that. */
export function findPause({ branch, mainCalls, tools }: Analysis): boolean {
  if (branch.observations.some((span) => isPause(span.controlFlowException))) return true;
  const last = lastCall(mainCalls);
  if (last?.completion.some(({ awaitsApproval }) => awaitsApproval)) return true;
  if (last?.askedForTool && isLeftWaiting(last, tools.uses, wrappers(branch, last))) return true;
  const isAnswered = last !== undefined && !last.askedForTool;
  return wrappers(branch, last).some((span) => returnsPause(span, isAnswered));
}

/** These frameworks run every tool that the model asks for, and trace it, unless it needs a person or a client. */
const RUNS_EVERY_TOOL = /openai.agents|^(ai|gen_ai)$|pydantic.ai|agno|strands|mastra|voltagent/;

/** Whether such a framework ended the run, with no error, before it ran a tool of the last call. Some record no more. */
function isLeftWaiting(last: ModelCall, uses: readonly ToolUse[], around: readonly Observation[]): boolean {
  return (
    around.some(({ role, span }) => role === 'agent' && RUNS_EVERY_TOOL.test(span.origin.scope)) &&
    around.every(({ failure }) => failure === undefined) &&
    uses.some(({ askedBy, ranIn, isHosted, call }) => askedBy === last && !ranIn && !isHosted && call.result === null)
  );
}

/** Whether a span around the run returned a result that says that the run is waiting for a person. */
function returnsPause(span: Observation, isAnswered: boolean): boolean {
  if (span.fact('completion')?.some(({ awaitsApproval }) => awaitsApproval)) return true;
  const result = asFields(unwrap(span.fact('output')));
  if (!result) return false;
  // After an answer, a field such as `"status": "paused"` is the application's, so only a framework's own keys count.
  if (isAnswered) return Boolean(asList(result.__interrupt__)?.length) || result.suspendPayload !== undefined;
  return (
    PENDING_KEYS.some((key) => asList(result[key])?.length) ||
    STATUS_KEYS.some((key) => PAUSED_STATUS.test(asText(result[key]) ?? ''))
  );
}
