import { asList, asNumber, asText, dig, structured, toText } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import type { SpanRole } from '../../model/row.js';
import { readConversation, withSystem } from '../../payloads/conversation.js';
import { readDocuments } from '../../payloads/documents.js';
import { type Message, readContent, readMessage } from '../../payloads/message.js';
import { asParts } from '../../payloads/parts.js';
import { type ReplyHints, readReply } from '../../payloads/reply.js';
import type { Convention, SpanData } from '../convention.js';
import { flattenedMessages, flattenedReply } from '../flattened.js';
import { roleBy, text, usageUnder, value } from '../readers.js';
import { attributeOrEvent, completionFromEvents, promptFromEvents } from './gen-ai-events.js';

const usage = usageUnder('gen_ai.usage.');
const aggregatedUsage = usageUnder('gen_ai.aggregated_usage.');
const toolArguments = value('gen_ai.tool.call.arguments', 'gen_ai.tool.args', 'gen_ai.tool.input');
const parameters = value('gen_ai.request.parameters');
/** traceAI flattens messages as OpenInference does, under the standard keys. */
const flattenedPrompt = flattenedMessages('gen_ai.input.messages', (message) => message);
const flattenedCompletion = flattenedReply('gen_ai.output.messages', (message) => message, replyHints);
const toolResult = value('gen_ai.tool.call.result', 'gen_ai.tool.output', 'gen_ai.output');

/** These scopes copy Anthropic's `input_tokens` unchanged, although the conventions say to add cached tokens. */
const CACHE_OUTSIDE_INPUT = /^@traceloop\/instrumentation-(anthropic|bedrock)$/;

/** SDKs invent operation names, such as `acompletion`, `chat.completions` and `call_llm`. The first match wins. */
const OPERATIONS: readonly (readonly [RegExp, SpanRole])[] = [
  [/^(execute_tool|tool_call)$/, 'tool'],
  [/^invoke_agent$/, 'agent'],
  [/^retrieval$/, 'retriever'],
  [/embed/, 'embedding'],
  [/agent|workflow|tool|image|audio/, 'chain'],
  [/chat|completion|generate|llm|responses|messages|converse/, 'llm'],
];

export const operationRole = memoize(
  (name): SpanRole => OPERATIONS.find(([pattern]) => pattern.test(name.toLowerCase()))?.[1] ?? 'chain',
);

function prompt(data: SpanData): Message[] | undefined {
  const given = attributeOrEvent(data, 'gen_ai.input.messages') ?? data.attributes.get('gen_ai.request.messages');
  const listed = readConversation(given, 'user') ?? flattenedPrompt(data);
  const messages = listed?.flatMap(withInputExpanded) ?? promptFromEvents(data);
  const instructions = attributeOrEvent(data, 'gen_ai.system_instructions');
  return messages && withSystem(asParts(instructions) ?? instructions, messages);
}

/** Some instrumentation writes the whole input list of a Responses call as the text of one user message. */
function withInputExpanded(message: Message): Message[] {
  const list = message.role === 'user' ? asList(structured(message.text)) : undefined;
  const inner = list && readConversation(list);
  return inner?.some(({ role }) => role === 'user' || role === 'tool') ? inner : [message];
}

export function replyHints({ attributes }: SpanData): ReplyHints {
  const choices = asNumber(attributes.get('gen_ai.request.choice.count'));
  return { choices, responseId: attributes.text('gen_ai.response.id') };
}

function completion(data: SpanData): Message[] | undefined {
  const listed = readReply(attributeOrEvent(data, 'gen_ai.output.messages'), () => replyHints(data));
  if (listed) return listed;
  const parts = asParts(data.attributes.get('gen_ai.output'));
  return (
    (parts && readContent('assistant', parts)) ??
    completionFromEvents(data) ??
    responseFields(data) ??
    flattenedCompletion(data)
  );
}

/** Sentry splits a reply into two keys. The text is bare, or a JSON list with one text for each choice. */
function responseFields({ attributes }: SpanData): Message[] | undefined {
  const text = attributes.text('gen_ai.response.text', 'gen_ai.response.object');
  const toolCalls = asList(structured(attributes.get('gen_ai.response.tool_calls')));
  if (text === undefined && !toolCalls) return undefined;
  const texts = asList(structured(text));
  const choices = asList(structured(attributes.get('gen_ai.response.finish_reasons')))?.length ?? 1;
  const isList = texts?.length === choices && texts.every((each) => typeof each === 'string');
  return readMessage({ content: isList ? texts[0] : (asParts(text) ?? text), toolCalls }, 'assistant');
}

/**
 * OpenTelemetry's GenAI conventions, with content in attributes, span events or log records. Also the near-standard
 * names that some frameworks use beside them.
 */
export const genAi: Convention = {
  detect: /^gen_ai\./,
  contentKeys:
    /^gen_ai\.((in|out)put($|\.messages)|system_instructions|request\.(messages|available_tools)$|response\.(text|object|tool_calls)$|(prompt|completion)($|\.\d)|retrieval\.|tool\.(definitions|description|json_schema|args|input|output|call\.(arguments|result)))/,
  read: {
    role: roleBy('gen_ai.operation.name', operationRole),
    input: (data) =>
      toolArguments(data) ??
      data.attributes.get('gen_ai.retrieval.query.text') ??
      structured(attributeOrEvent(data, 'gen_ai.prompt')),
    output: (data) => toolResult(data) ?? structured(attributeOrEvent(data, 'gen_ai.completion')),
    prompt,
    completion,
    usage(data) {
      const onEvent = () => data.events.map((event) => usage({ ...data, attributes: event.attributes })).find(Boolean);
      const found = usage(data) ?? aggregatedUsage(data) ?? onEvent();
      return found && CACHE_OUTSIDE_INPUT.test(data.span.origin.scope) ? { ...found, cacheOutsideInput: true } : found;
    },
    requestModel: (data) => data.attributes.text('gen_ai.request.model') ?? asText(dig(parameters(data), 'model')),
    responseModel: text('gen_ai.response.model'),
    provider: text('gen_ai.provider.name', 'gen_ai.system'),
    serviceTier: text(
      'openai.response.service_tier',
      'gen_ai.openai.response.service_tier',
      'gen_ai.response.service_tier',
    ),
    responseId: text('gen_ai.response.id'),
    finishReason: ({ attributes }) => toText(attributes.get('gen_ai.response.finish_reasons') ?? '') || undefined,
    toolName: text('gen_ai.tool.name'),
    toolCallId: text('gen_ai.tool.call.id', 'gen_ai.tool.call_id'),
    documents(data) {
      const found = readDocuments(attributeOrEvent(data, 'gen_ai.retrieval.documents'));
      return found.length > 0 ? found : undefined;
    },
  },
};
