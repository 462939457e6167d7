import { asFields, asNumber, asText, dig, structured } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import { readConversation } from '../../payloads/conversation.js';
import { readDocuments } from '../../payloads/documents.js';
import type { Convention, FactReader } from '../convention.js';
import { flattenedList, flattenedMessages, flattenedReply } from '../flattened.js';
import { COMMON_ROLES, json, roleFrom, text, textList, usageUnder, value } from '../readers.js';

const kind = roleFrom('openinference.span.kind', COMMON_ROLES);
const metadata = value('metadata');
const documents = flattenedList('retrieval.documents');
const completions = flattenedList('llm.choices');

function payload(side: 'input' | 'output'): FactReader<unknown> {
  const asJson = json(`${side}.value`);
  const asWritten = value(`${side}.value`);
  const mimeType = `${side}.mime_type`;
  return (data) => (data.attributes.get(mimeType) === 'application/json' ? asJson(data) : asWritten(data));
}

/** OpenInference records the `function_call` of OpenAI's older API under two separate keys. */
function withFunctionCall(item: unknown): unknown {
  const message = asFields(asFields(item)?.message);
  if (!message?.function_call_name) return item;
  return {
    ...message,
    function_call: { name: message.function_call_name, arguments: message.function_call_arguments_json },
  };
}

/** Memoized, because an application sends the same parameters on every call. */
const modelInParameters = memoize((parameters) => {
  const given = asFields(structured(parameters));
  return asText(given?.model ?? given?.model_name ?? given?.model_id);
}, 256);

const outputMessages = flattenedReply('llm.output_messages', withFunctionCall, ({ attributes }) => {
  const parameters = asFields(structured(attributes.get('llm.invocation_parameters')));
  return { choices: asNumber(parameters?.n ?? parameters?.candidate_count ?? parameters?.candidateCount) };
});

/** OpenInference, and hand-made spans that borrow its `input.value` and `output.value`. */
export const openInference: Convention = {
  detect:
    /^(openinference\.span\.kind|(in|out)put\.value|llm\.(model_name|token_count\..*|(in|out)put_messages\..*)|tool\.name|retrieval\.documents\..*)$/,
  contentKeys:
    /^((in|out)put\.(value|mime_type)|metadata|tool\.(parameters|description|json_schema))$|^(llm\.((in|out)put_messages|prompts|choices|tools|prompt_template|invocation_parameters|function_call)|(retrieval|reranker)\.\w*documents|embedding\.embeddings)\b/,
  read: {
    role(data) {
      const role = kind(data);
      // BeeAI makes a span for each event of a call. Only the span of its success or error stands for the call.
      if (/\.(start|finish|retry|newToken)$/.test(data.attributes.text('target') ?? '')) return 'chain';
      // The Agents SDK labels a hand-off span as a tool, but the real tool call is the model's `transfer_to_…`.
      const { name, origin } = data.span;
      return role === 'tool' && /^handoff\b/.test(name) && /openai.agents/.test(origin.scope) ? 'chain' : role;
    },
    input: payload('input'),
    output: payload('output'),
    prompt: flattenedMessages('llm.input_messages', withFunctionCall),
    completion: (data) =>
      outputMessages(data) ?? readConversation({ choices: [dig(completions(data), 0, 'completion')] }),
    usage: usageUnder('llm.token_count.'),
    requestModel(data) {
      const named = data.attributes.text('llm.request.model_name');
      return named ?? modelInParameters(data.attributes.text('llm.invocation_parameters') ?? '');
    },
    responseModel: text('llm.response.model_name'),
    model({ attributes }) {
      // For a Bedrock id with a region, the instrumentation records only the vendor, which is not a model name.
      const name = attributes.text('llm.model_name');
      return name === attributes.text('llm.system') ? undefined : name;
    },
    provider: text('llm.provider', 'llm.system'),
    finishReason: text('llm.finish_reason'),
    toolName: text('tool.name'),
    toolCallId: text('tool.id', 'tool_call.id'),
    documents: (data) => documents(data)?.flatMap(readDocuments),
    metadata: (data) => asFields(metadata(data)),
    tags: textList('tag.tags'),
  },
};
