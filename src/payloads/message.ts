import { asFields, asList, asText, dig, type Fields, isFields, structured, toText } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import { asParts, readPart, resultText, type ToolResult } from './parts.js';
import { withoutReasoning } from './reasoning.js';
import { hasArguments, readToolRequest, type ToolRequest } from './tool-call.js';

export type MessageRole = 'system' | 'user' | 'assistant' | 'tool';

/** A chat message in a form that is the same for every provider. `text` excludes reasoning and media. */
export interface Message {
  readonly role: MessageRole;
  readonly text: string;
  /** The tool calls that an assistant message asks for. Empty if there are none. */
  readonly requests: readonly ToolRequest[];
  /** Present on every `tool` message. */
  readonly result?: ToolResult;
  /** What the user typed, if the framework put blocks of its own into the user's message. */
  readonly typed?: string;
  /** Set on an assistant message that asks a person to approve a tool call. */
  readonly awaitsApproval?: true;
}

const ROLES = new Map<string, MessageRole>([
  ['system', 'system'],
  ['developer', 'system'],
  ['user', 'user'],
  ['human', 'user'],
  ['assistant', 'assistant'],
  ['ai', 'assistant'],
  ['model', 'assistant'],
  ['chatbot', 'assistant'],
  ['tool', 'tool'],
  ['function', 'tool'],
]);

const roleOfClass = memoize(
  (name) => ROLES.get(name.toLowerCase().replace(/^messagerole\.|message(chunk)?$/g, '')),
  256,
);

/** Reads a role in any spelling, such as `user`, `HumanMessage`, `AIMessageChunk` or `MessageRole.USER`. */
export function readRole(name: unknown): MessageRole | undefined {
  if (typeof name !== 'string') return undefined;
  return ROLES.get(name) ?? roleOfClass(name);
}

export function textMessage(role: MessageRole, text: string): Message {
  return { role, text, requests: [] };
}

/**
 * Reads one message of OpenAI (chat or Responses), Anthropic, Gemini, Bedrock, LangChain, the AI SDK or OTel GenAI. It
 * may yield several messages, since some formats put tool results inside a user or assistant message. Returns undefined
 * if the value is not a message. With `fallbackRole`, every object counts as a message.
 */
export function readMessage(value: unknown, fallbackRole?: MessageRole): Message[] | undefined {
  if (Array.isArray(value)) {
    const role = value.length === 2 ? readRole(value[0]) : undefined;
    return role && readContent(role, value[1]);
  }
  if (!isFields(value)) return undefined;

  // LangChain serializes a message as {lc, id: [..., class], kwargs} or as {type, data}.
  const constructorName = value.lc === undefined ? undefined : asList(value.id)?.at(-1);
  const wrapped = asFields(constructorName ? value.kwargs : readRole(value.type) && value.data);
  const body = wrapped ?? value;
  const hasContent = wrapped !== undefined || 'content' in body || 'parts' in body || 'contents' in body;
  const role =
    readRole(body.role) ??
    (hasContent ? readRole(constructorName ?? value.type) : undefined) ??
    (body.tool_call_id !== undefined && hasContent ? 'tool' : undefined);
  if (role) return readBody(role, body);

  // The Responses API lists calls, results and reasoning as items beside its messages.
  if (
    typeof value.type === 'string' &&
    /^(reasoning|\w+_call(_output|_result)?|mcp_approval_request)$/.test(value.type)
  ) {
    return readContent('assistant', [value]).filter((message) => !isEmpty(message));
  }
  return fallbackRole && readBody(fallbackRole, body);
}

function readBody(role: MessageRole, body: Fields): Message[] {
  const content = body.parts ?? body.contents ?? body.blocks ?? body.content ?? body.refusal ?? body.text;
  const id = asText(body.tool_call_id ?? (role === 'tool' && body.type === undefined ? body.id : undefined));
  if (role === 'tool' || (id !== undefined && role === 'user')) {
    const results = readContent(role, content).filter((message) => message.result);
    if (results.length > 0) return results;
    const text = typeof content === 'string' ? content : resultText(content);
    return [resultMessage({ id, name: asText(body.name), text, failed: body.status === 'error' })];
  }

  const messages = readContent(role, (role === 'assistant' && asRequestParts(content)) || content);
  // LangChain before version 1 keeps the calls of hosted tools apart from the content.
  const hosted = asList(dig(body, 'additional_kwargs', 'tool_outputs'));
  if (hosted) messages.unshift(...readParts(role, hosted).filter((message) => !isEmpty(message)));
  const listed = listedRequests(body);
  if (listed.length === 0) return messages;
  // Some SDKs record each tool call twice, as a part and in this list. The list has the parsed, complete form.
  const own = messages[messages.length - 1]?.role === role ? messages.pop() : undefined;
  messages.push({ ...own, role, text: own?.text ?? '', requests: listed });
  return messages;
}

/** Some instrumentation writes a reply's tool calls, with the provider's ids, as JSON in place of its text. */
function asRequestParts(content: unknown): readonly unknown[] | undefined {
  const parts = typeof content === 'string' && content.startsWith('[{') ? asParts(content) : undefined;
  return parts?.map(readPart).some((part) => part?.kind === 'request' && part.request.id) ? parts : undefined;
}

function listedRequests(body: Fields): ToolRequest[] {
  const extra = asFields(body.additional_kwargs);
  const valid = asList(structured(body.tool_calls ?? body.toolCalls)) ?? [];
  const invalid = asList(body.invalid_tool_calls);
  const parsed = invalid ? [...valid, ...invalid] : valid;
  const single = body.function_call ?? extra?.function_call;
  const calls = parsed.length > 0 ? parsed : (asList(extra?.tool_calls) ?? (single ? [single] : []));
  // Some SDKs list placeholders, or other items of the reply, among the calls.
  return calls.flatMap((call) => {
    const request = readToolRequest(call);
    return request && (request.name !== '' || hasArguments(request)) ? [request] : [];
  });
}

/** Reads text or a list of parts as messages from `role`. Each tool result becomes a separate message, in order. */
export function readContent(role: MessageRole, content: unknown): Message[] {
  if (content == null) return [textMessage(role, '')];
  if (typeof content === 'string')
    return [textMessage(role, role === 'assistant' ? withoutReasoning(content) : content)];
  if (!Array.isArray(content) && !readPart(content)) return [textMessage(role, toText(content))];
  return readParts(role, asList(content) ?? [content]);
}

function readParts(role: MessageRole, parts: readonly unknown[]): Message[] {
  const messages: Message[] = [];
  let texts: string[] = [];
  let requests: ToolRequest[] = [];
  let awaitsApproval = false;
  const endMessage = () => {
    const message = messageOfParts(role, texts, requests);
    if (awaitsApproval) messages.push({ ...message, awaitsApproval });
    else if (!isEmpty(message)) messages.push(message);
    texts = [];
    requests = [];
    awaitsApproval = false;
  };
  for (const item of parts) {
    const part = readPart(item);
    if (!part || part.kind === 'other') continue;
    if (part.kind === 'text') {
      // Text that follows a hosted tool is written after the tool ran, even if its result is not recorded.
      if (requests.at(-1)?.isHosted) endMessage();
      texts.push(part.text);
      continue;
    }
    if (part.kind === 'pause') awaitsApproval = true;
    if (part.kind !== 'result' && part.request) requests.push(part.request);
    if (part.kind !== 'pause' && part.result) {
      endMessage();
      messages.push(resultMessage(part.result));
    }
  }
  endMessage();
  return messages.length > 0 ? messages : [textMessage(role, '')];
}

/** Coding agents add such blocks, as in `<session_context>…</session_context>`. A user cannot type a separate part. */
const FRAMEWORK_BLOCK = /^\s*<(\w+[_-](?:context|reminder|instructions))>[\s\S]*<\/\1>\s*$/;

/** A block that holds only a time is safe to remove even from text that the user may have typed. */
const TIME_BLOCK = /^<(\w+)>[\d:.TZ+ -]{10,40}<\/\1>\s*/;

function messageOfParts(role: MessageRole, texts: readonly string[], requests: readonly ToolRequest[]): Message {
  // A model's text is split mid-sentence around citations, whereas a user's parts are separate paragraphs.
  if (role === 'assistant') return { role, text: withoutReasoning(texts.join('')), requests };
  const text = texts.join('\n');
  if (role !== 'user' || !text.includes('</')) return { role, text, requests };
  const own = texts.length > 1 ? texts.filter((each) => !FRAMEWORK_BLOCK.test(each)) : texts;
  const typed = own.join('\n').replace(TIME_BLOCK, '');
  return typed !== '' && typed !== text ? { role, text, requests, typed } : { role, text, requests };
}

/** Joins the chunks of a streamed reply into one message. */
export function joinChunks(chunks: readonly Message[]): Message[] {
  const requests = chunks.flatMap((chunk) => chunk.requests);
  return [
    messageOfParts(
      'assistant',
      chunks.map(({ text }) => text),
      requests,
    ),
  ];
}

function resultMessage(result: ToolResult): Message {
  return { role: 'tool', text: result.text, requests: [], result };
}

export function isEmpty(message: Message): boolean {
  return message.text === '' && message.requests.length === 0 && !message.result;
}
