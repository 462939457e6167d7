import { asFields, asList, asText, dig } from '../../lib/json.js';
import { readConversation } from '../../payloads/conversation.js';
import type { Convention, SpanData } from '../convention.js';
import { text, value } from '../readers.js';

const allMessages = value('pydantic_ai.all_messages', 'all_messages_events');
const metadata = value('metadata');
const events = value('events');
const requestParameters = value('model_request_parameters');

/** Before version 1, a model span listed its prompt and its choice together in one attribute. */
function eventMessages(data: SpanData, choices: boolean) {
  return asList(events(data))?.filter((event) => (dig(event, 'event.name') === 'gen_ai.choice') === choices);
}

/** Pydantic AI follows the GenAI conventions for model calls, and has its own keys for runs and tools. */
export const pydanticAi: Convention = {
  detect: /^(pydantic_ai\.|final_result$|tool_arguments$|all_messages_events$|model_request_parameters$)/,
  contentKeys:
    /^(pydantic_ai\.all_messages|all_messages_events|events|final_result|tool_(arguments|response)|model_request_parameters|logfire\.json_schema)$/,
  read: {
    role: ({ attributes }) =>
      attributes.has('agent_name') && !attributes.has('gen_ai.operation.name') ? 'agent' : undefined,
    input: value('tool_arguments'),
    output: value('tool_response', 'final_result'),
    prompt: (data) => readConversation(eventMessages(data, false) ?? allMessages(data)),
    completion: (data) => readConversation(eventMessages(data, true)),
    model: text('model_name'),
    metadata: (data) => asFields(metadata(data)),
    outputTools: (data) =>
      asList(dig(requestParameters(data), 'output_tools'))?.flatMap((tool) => asText(dig(tool, 'name')) ?? []),
  },
};
