import { asFields, asList, isFields, structured } from '../lib/json.js';
import type { ChatMessage } from '../model/row.js';
import { toChatMessage } from '../payloads/chat-message.js';
import { readMessage } from '../payloads/message.js';

/** Reads a list of messages in any provider's format, or `{messages}`. Throws if any message is unreadable. */
export function readChatMessages(value: unknown): ChatMessage[] {
  const parsed = structured(value);
  const list = asList(asFields(parsed)?.messages ?? parsed);
  if (!list) throw new Error('expected a list of messages, or {"messages": [...]}');
  return list.flatMap((item, index) => {
    if (isChatMessage(item)) return [item];
    const read = readMessage(item);
    if (!read) throw new Error(`message ${index + 1} needs a role: system, user, assistant or tool`);
    return read.map(toChatMessage);
  });
}

/** A message that already has the row's form is kept as it is, so that recorded rows score as they did live. */
function isChatMessage(item: unknown): item is ChatMessage {
  if (!isFields(item) || !['system', 'user', 'assistant', 'tool'].includes(item.role as string)) return false;
  const { role: _, content, tool_calls = [], tool_call_id: __, is_error: ___, ...others } = item;
  return (
    Object.keys(others).length === 0 &&
    (typeof content === 'string' || content === null) &&
    Array.isArray(tool_calls) &&
    tool_calls.every((call) => typeof call?.function?.name === 'string' && typeof call.function.arguments === 'string')
  );
}

/** Reads graph steps, given as a list or as `{steps}`. A flat list of nodes counts as one turn. */
export function readSteps(value: unknown): string[][] {
  const list = asList(asFields(value)?.steps ?? value);
  const isTurn = (turn: unknown): turn is string[] => asList(turn)?.every((node) => typeof node === 'string') ?? false;
  if (list?.every(isTurn)) return [...list];
  if (isTurn(list)) return [list];
  throw new Error('expected a list of turns, each a list of node names');
}
