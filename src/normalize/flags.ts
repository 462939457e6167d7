import type { Flag } from '../model/row.js';
import { isChunk } from '../payloads/conversation.js';
import { unwrap } from '../payloads/envelope.js';
import type { Analysis } from './analysis.js';
import { lastCall } from './main-calls.js';
import { ModelCall } from './model-call.js';
import { isEnvelope } from './text-values.js';
import { findUnreadKeys } from './unread-keys.js';

/** Checks a row's fields against each other and against its spans, and returns what is missing or in doubt. */
export function findFlags(analysis: Analysis): Flag[] {
  const { branch, facts, cost } = analysis;
  const { cutBy } = facts.trace;
  const { observations } = branch;
  const flags: Flag[] = cutBy?.length ? [...cutBy, ...cost.flags] : cost.flags.slice();
  if (!branch.hasRoot) flags.push('missing_root');
  if (!branch.isComplete || cutBy?.length) flags.push('incomplete');
  const gap = observations.every(({ role }) => role === 'other') ? 'not_llm' : contentGap(analysis);
  if (gap) flags.push(gap);
  if (isAnswerInDoubt(analysis)) flags.push('uncertain_output');
  if (observations.some((each) => each.isTruncated)) flags.push('truncated');
  if (analysis.tools.hasGap) flags.push('missing_tool_calls');
  if (facts.isJudgeCall) flags.push('judge_call');
  if (analysis.isInterrupted) flags.push('interrupted');
  return flags;
}

function contentGap(analysis: Analysis): Flag | undefined {
  const { input, output } = analysis;
  if (input !== null && output !== null) return undefined;
  const lacksAnswer = output === null && wasAnswered(analysis);
  if (input !== null && !lacksAnswer) return undefined;
  const isLacked = (field: string) => field === 'input' || (field === 'output' && (lacksAnswer || input === null));
  if (findUnreadKeys(analysis).some(({ field }) => isLacked(field))) return 'unread_content';
  if (input === null && output === null) return 'no_content';
  return lacksAnswer ? 'missing_output' : undefined;
}

/** Whether the run ended with a reply from the model that no span recorded. A reply that is recorded may be empty. */
function wasAnswered({ mainCalls, branch, isInterrupted }: Analysis): boolean {
  const last = lastCall(mainCalls);
  if (!last || last.failed || last.askedForTool || isInterrupted || branch.top.failure !== undefined) return false;
  return last.completion.length === 0;
}

/** Whether the answer is still wrapped in an SDK's object, is one chunk of a stream, or is one of several candidates. */
function isAnswerInDoubt({ answer }: Analysis): boolean {
  if (!answer) return false;
  const { text, source } = answer;
  if (isEnvelope(text)) return true;
  const spans = source instanceof ModelCall ? source.spans : [source];
  if (spans.some((span) => span.fact('completion') === undefined && isChunk(unwrap(span.fact('output'))))) return true;
  if (!(source instanceof ModelCall) || source.completion.length < 2 || source.responseId?.startsWith('resp_'))
    return false;
  const before = source.completion.at(-2);
  return before?.role === 'assistant' && before.text !== '' && before.requests.length === 0;
}
