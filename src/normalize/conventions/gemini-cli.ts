import { asText, dig, isFields } from '../../lib/json.js';
import type { Attributes } from '../../model/attributes.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention, SpanData } from '../convention.js';
import { eventName, logIndex } from '../log-events.js';
import { value } from '../readers.js';

const request = value('gen_ai.input.messages');
const completed = value('gen_ai.output.messages');

const isToolCall = ({ attributes }: SpanData) => attributes.get('gen_ai.operation.name') === 'tool_call';
const response = (data: SpanData) => (isToolCall(data) ? dig(completed(data), 'response') : undefined);

const counts = (attributes: Attributes, input: string, output: string) =>
  `${attributes.text(input)} ${attributes.text(output)}`;
const responses = logIndex((log) =>
  eventName(log) === 'gemini_cli.api_response'
    ? counts(log.attributes, 'input_token_count', 'output_token_count')
    : undefined,
);

const isModelCall = ({ attributes }: SpanData) => attributes.get('gen_ai.operation.name') === 'llm_call';

/** Only a log record has a call's cached and reasoning tokens. It shares no id with the span, so the counts must match. */
function loggedUsage(data: SpanData) {
  const key = counts(data.attributes, 'gen_ai.usage.input_tokens', 'gen_ai.usage.output_tokens');
  const logged = isModelCall(data) ? responses(data, key)[0]?.attributes : undefined;
  return (
    logged &&
    readUsage({
      promptTokenCount: logged.get('input_token_count'),
      candidatesTokenCount: logged.get('output_token_count'),
      cachedContentTokenCount: logged.get('cached_content_token_count'),
      thoughtsTokenCount: logged.get('thoughts_token_count'),
      toolUsePromptTokenCount: logged.get('tool_token_count'),
    })
  );
}

/** Gemini CLI follows the GenAI conventions, but puts its scheduler's records of a tool call in the message keys. */
export const geminiCli: Convention = {
  detect: /^gemini-cli$/,
  read: {
    usage: loggedUsage,
    uncounted: (data) => (isModelCall(data) && !loggedUsage(data) ? 'cached and reasoning tokens' : undefined),
    input: (data) => (isToolCall(data) ? dig(request(data), 'args') : undefined),
    output(data) {
      const result = dig(response(data), 'responseParts', 0, 'functionResponse', 'response');
      return isFields(result) ? (result.output ?? result) : undefined;
    },
    errorMessage(data) {
      if (!isToolCall(data) || dig(completed(data), 'status') !== 'error') return undefined;
      return (
        asText(dig(response(data), 'responseParts', 0, 'functionResponse', 'response', 'error')) ?? 'the tool failed'
      );
    },
  },
};
