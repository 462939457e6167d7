import { dig, toText } from '../../lib/json.js';
import type { ModelCall } from '../model-call.js';

/** The client gave up or lost the connection, so the provider may have gone on working. */
const BROKEN_OFF =
  /abort|cancel|timed?[ _-]?out|deadline|terminated|premature|reset|hang up|broken pipe|peer closed|incomplete|GeneratorExit|(Read|RemoteProtocol)Error/i;
/** The provider answered, and the client could not use the answer. A client also validates its own parameters. */
const BAD_REPLY =
  /FinishReasonError|length limit|pars(e|er|ing)(?![a-z])|Parse(r?Exception|Error)|JSONDecode|invalid JSON|valid JSON|JSON (input|at position)|ValidationError|validation errors? for|ZodError|No ?(Object|Output) ?Generated|ModelBehavior|InstructorRetry|InvalidTool(Input|Arguments)|NoSuchTool/i;
const BAD_PARAMETERS = /validation errors? for \w*(Param(eter)?s|Config|Request)\b/;

const REFUSAL = '(4(0[0-79]|[12]\\d)|503|529)';
/** The request was refused, or never reached the provider. A number is a status only where the text shows that it is. */
const NEVER_RAN = new RegExp(
  [
    `(^|(status|code|http|error|exception)\\W{1,4})${REFUSAL}\\b(?![.,]\\d| ?(m?s|sec\\w*|milli\\w*|min\\w*)\\b)`,
    `\\b${REFUSAL}\\W{1,3}(too many|bad request|unauthori|forbidden|not found|unprocessable|service unavail|overloaded)`,
    'rate.?limit|BadRequest|invalid_request|connect(ion)?[ _]?timeout|ECONNREFUSED|ENOTFOUND',
  ].join('|'),
  'im',
);
const FIRST_CHUNK = /first[._ ]?(chunk|token)|completion_start_time|^new_token$|content\.completion\.chunk/i;

/** Finish reasons that a client or a gateway writes for a reply that broke off. */
const BROKEN_FINISH = /\b(error|abort(ed)?|cancell?ed)\b/i;
const NO_FINISH = /^\W*(unknown|other|null|none)?\W*$/i;

/**
 * Whether a call ended without its last counts, after the provider had, or may have, begun to bill it. A failed call
 * with no counts that was not cut off was refused, and is free.
 */
export function wasCutOff(call: ModelCall): boolean {
  const { tokens, failed } = call;
  if (!tokens) return failed && mayHaveRun(call);
  const output = tokens.output ?? 0;
  if (!failed)
    return BROKEN_FINISH.test(call.fact('finishReason') ?? '') || (isOpeningCount(call, output) && !hasFinished(call));
  if (isOpeningCount(call, output)) return true;
  if (hasFinished(call)) return false;
  const reasons = reasonsOf(call);
  return output <= 1 || BROKEN_OFF.test(reasons) || !BAD_REPLY.test(reasons);
}

function reasonsOf({ spans }: ModelCall): string {
  return spans
    .flatMap(({ failure, attributes, events }) => [
      failure,
      attributes.text('error.type'),
      ...events.map((event) => event.attributes.text('exception.type')),
    ])
    .join('\n');
}

/** Where a raw response or a recorded message says why it ended. */
const FINISH_PATHS = [
  ['stop_reason'],
  ['stopReason'],
  ['finish_reason'],
  ['choices', 0, 'finish_reason'],
  ['candidates', 0, 'finishReason'],
  ['candidates', 0, 'finish_reason'],
  ['incomplete_details', 'reason'],
] as const;

function hasFinished(call: ModelCall): boolean {
  const outputs = call.spans.map((span) => span.fact('output'));
  const reasons = [call.fact('finishReason'), ...outputs.flatMap((each) => FINISH_PATHS.map((at) => dig(each, ...at)))]
    .map((reason) => toText(reason ?? ''))
    .filter((reason) => !NO_FINISH.test(reason));
  if (reasons.some((reason) => BROKEN_FINISH.test(reason))) return false;
  return reasons.length > 0 || outputs.some((each) => dig(each, 'status') === 'completed');
}

/** Anthropic sends an output count of a few tokens when a stream opens, and the real one at its end. */
const MAX_OPENING_COUNT = 10;

/** Whether the output count is one that a stream opens with, and the reply is far longer than it allows. */
function isOpeningCount(call: ModelCall, output: number): boolean {
  if (output > MAX_OPENING_COUNT || (output > 1 && !/claude/i.test(call.model ?? ''))) return false;
  // A response in an unknown format is kept whole as the text, which is then longer than what the model wrote.
  const isRecord = /^\s*([[{<]|[\w.]+[(=])/.test(call.text);
  return !isRecord && replyBytes(call) > 10 * output + 30;
}

/** Returns the size of the text and the tool arguments that a call's reply shows. */
export function replyBytes({ text, requests }: ModelCall): number {
  return requests.reduce((sum, each) => sum + Buffer.byteLength(toText(each.arguments ?? '')), Buffer.byteLength(text));
}

function mayHaveRun(call: ModelCall): boolean {
  const { text, spans } = call;
  // Some producers write the error where the reply would be.
  const isError =
    /^\s*\{\s*["']error/.test(text) || spans.some(({ failure = '' }) => failure.length > 10 && text.includes(failure));
  const hasReply = (!isError && !/^(|null|None|\{\}|\[\])$/.test(text.trim())) || call.requests.length > 0;
  const hasChunk = spans.some(
    ({ attributes, events }) =>
      attributes.keys.some((key) => FIRST_CHUNK.test(key)) || events.some(({ name }) => FIRST_CHUNK.test(name)),
  );
  if (hasReply || hasChunk) return true;
  const reasons = reasonsOf(call);
  const isBadReply = BAD_REPLY.test(reasons) && !BAD_PARAMETERS.test(reasons);
  return (isBadReply || BROKEN_OFF.test(reasons)) && !NEVER_RAN.test(reasons);
}
