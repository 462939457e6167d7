import { asText, dig, isFields } from '../../lib/json.js';
import type { Convention, SpanData } from '../convention.js';
import { value } from '../readers.js';

const request = value('gen_ai.input.messages');
const completed = value('gen_ai.output.messages');

const isToolCall = ({ attributes }: SpanData) => attributes.get('gen_ai.operation.name') === 'tool_call';
const response = (data: SpanData) => (isToolCall(data) ? dig(completed(data), 'response') : undefined);

/** Gemini CLI follows the GenAI conventions, but puts its scheduler's records of a tool call in the message keys. */
export const geminiCli: Convention = {
  detect: /^gen_ai\.tool\.call_id$/,
  read: {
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
