import { asFields, asList, dig, structured } from '../lib/json.js';
import { readConversation } from './conversation.js';
import { isEmpty, joinChunks, type Message, readRole } from './message.js';

/** What the rest of a span says about its list of output messages. */
export interface ReplyHints {
  /** How many choices were requested or returned, if that is known. */
  readonly choices?: number | undefined;
  readonly responseId?: string | undefined;
}

/**
 * Reads a span's list of output messages as one reply. Producers write one message for each choice, for each streamed
 * chunk, or for each item of a Responses API call. Only the first choice counts, and chunks are joined.
 */
export function readReply(value: unknown, hints: () => ReplyHints): Message[] | undefined {
  const parsed = structured(value);
  const messages = readConversation(parsed, 'assistant');
  const items = asList(parsed)?.map((item) => asFields(dig(item, 'message') ?? item));
  if (!messages || !items || items.length < 2) return messages;

  const { choices = 0, responseId = '' } = hints();
  if (responseId.startsWith('resp_')) return messages;
  const first = () => readConversation(items.slice(0, 1), 'assistant');
  if (choices > 1) return first();
  const spoken = messages.filter((message) => !isEmpty(message));
  const isFinished = (item: (typeof items)[number]) => item?.finish_reason && readRole(item.role ?? 'assistant');
  const areAlike = spoken.length === items.length && spoken.every(({ requests }) => requests.length === 0);
  if (choices === 0 && areAlike && items.every(isFinished)) return first();
  // A Gemini candidate has exactly one message, so several that have its role are chunks.
  return items.every((item) => item?.role === 'model') || isSplitAtSpace(spoken) ? joinChunks(messages) : messages;
}

/** Whole messages do not begin or end in the middle of a sentence, as chunks do. */
function isSplitAtSpace(messages: readonly Message[]): boolean {
  if (messages[0]?.text.startsWith(' ') || messages.some(({ role }) => role !== 'assistant')) return false;
  return messages.slice(1).some(({ text }, index) => text.startsWith(' ') || messages[index]?.text.endsWith(' '));
}
