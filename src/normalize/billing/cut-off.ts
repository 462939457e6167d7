import type { ModelCall } from '../model-call.js';

/** The client gave up or lost the connection, so the provider may have gone on working. */
const BROKEN_OFF =
  /abort|cancel|timed?[ _-]?out|deadline|terminated|premature|reset|hang up|broken pipe|peer closed|incomplete|GeneratorExit|(Read|RemoteProtocol)Error/i;
/** The request was refused, or never reached the provider. */
const NEVER_RAN = /\b(4(0[0-79]|[12]\d)|503|529)\b|rate.?limit|connect(ion)?[ _]?timeout|ECONNREFUSED|ENOTFOUND/i;
const FIRST_CHUNK = /first[._ ]?(chunk|token)|completion_start_time|^new_token$|content\.completion\.chunk/i;

/**
 * Whether a call failed after the provider had, or may have, begun to bill it. Any other failed call was refused, and
 * is free. A call that failed with its counts recorded is cut off only if it ended before the provider's last count.
 */
export function wasCutOff(call: ModelCall): boolean {
  if (!call.failed) return false;
  const reasons = call.spans
    .flatMap(({ failure, attributes, events }) => [
      failure,
      attributes.text('error.type'),
      ...events.map((event) => event.attributes.text('exception.type')),
    ])
    .join('\n');
  const { tokens, text } = call;
  // Anthropic sends the input count and a first output count when a stream opens, and the real one at its end.
  if (tokens) return call.fact('finishReason') === undefined && ((tokens.output ?? 0) <= 1 || BROKEN_OFF.test(reasons));

  // Some producers write the error where the reply would be.
  const isError =
    /^\s*\{\s*["']error/.test(text) ||
    call.spans.some(({ failure = '' }) => failure.length > 10 && text.includes(failure));
  const hasReply = (!isError && !/^(|null|None|\{\}|\[\])$/.test(text.trim())) || call.requests.length > 0;
  const hasChunk = call.spans.some(
    ({ attributes, events }) =>
      attributes.keys.some((key) => FIRST_CHUNK.test(key)) || events.some(({ name }) => FIRST_CHUNK.test(name)),
  );
  return hasReply || hasChunk || (BROKEN_OFF.test(reasons) && !NEVER_RAN.test(reasons));
}
