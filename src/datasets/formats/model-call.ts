import { asFields, asText, dig, type Fields, isFields, toText } from '../../lib/json.js';
import { toChatMessage } from '../../payloads/chat-message.js';
import { finalAnswer, lastUserText, readConversation } from '../../payloads/conversation.js';
import { type Message, textMessage } from '../../payloads/message.js';
import { isoTime, readTime } from './plain-span.js';

export interface LoggedCall {
  readonly request: Fields | undefined;
  readonly response: unknown;
  readonly error: unknown;
}

export function isRequest(value: unknown): boolean {
  if (!isFields(value)) return false;
  return Array.isArray(value.messages) || (value.model != null && (value.input ?? value.prompt) != null);
}

export function isResponse(value: unknown): boolean {
  if (!isFields(value)) return false;
  const choice = dig(value.choices, 0);
  const isMessage = Array.isArray(value.content) && (value.type === 'message' || value.role === 'assistant');
  return isMessage || value.object === 'response' || (dig(choice, 'message') ?? dig(choice, 'finish_reason')) != null;
}

/** Converts one model call to a dataset record. The turn begins at the user's last message. */
export function recordOfCall({ request, response, error }: LoggedCall): Fields {
  // One object may be both request and response, so only the request's fields are read as the prompt.
  const { messages: sent, system, instructions, input, prompt: text, model } = request ?? {};
  const prompt = readConversation({ messages: sent, system, instructions, input, prompt: text, model }) ?? [];
  const body = asFields(response) ?? {};
  const failure = error ?? body.error;
  const messages = [...prompt, ...replyIn(response, Boolean(failure))];
  const lastQuestion = messages.findLastIndex(({ role, text }) => role === 'user' && text !== '');
  const hasReply = response != null || messages.at(-1)?.role === 'assistant';
  const usage = body.usage ?? request?.usage;
  return {
    input: lastUserText(messages),
    output: finalAnswer(messages),
    messages: messages.map(toChatMessage),
    turn_start: Math.max(lastQuestion, 0),
    context: prompt.findLast(({ role }) => role === 'system')?.text,
    model: body.model ?? model,
    llm_calls: hasReply || failure ? 1 : 0,
    usage,
    service_tier: asText(body.service_tier),
    start_time: isoTime(readTime(body.created ?? body.created_at)),
    error: failure ? toText(failure) : undefined,
    flags: hasReply || failure ? [] : ['incomplete'],
  };
}

function replyIn(response: unknown, hasFailed: boolean): Message[] {
  if (response == null) return [];
  if (typeof response === 'string' && !/^(data|event):/.test(response)) return [textMessage('assistant', response)];
  const isChunk = !isFields(response) || String(response.object).endsWith('.chunk');
  const reply = isChunk
    ? undefined
    : (readConversation(response) ?? readConversation(response, 'content' in response ? 'assistant' : undefined));
  if (reply || hasFailed) return reply ?? [];
  throw new Error('the response is not a whole reply of a model. For a stream, log the final message');
}
