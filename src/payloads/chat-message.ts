import { structured, toText } from '../lib/json.js';
import type { ChatMessage, ToolCall } from '../model/row.js';
import type { Message } from './message.js';

// A row's `messages` are in OpenAI's chat format. These functions write and read that format.

export function assistantMessage(
  text: string,
  calls: readonly { id?: string | null; name: string; arguments: unknown }[],
): ChatMessage {
  if (calls.length === 0) return { role: 'assistant', content: text };
  return {
    role: 'assistant',
    content: text || null,
    tool_calls: calls.map(({ id, name, arguments: given }) => ({
      id: id ?? null,
      type: 'function',
      function: { name, arguments: given == null ? '' : toText(given) },
    })),
  };
}

export function toChatMessage({ role, text, requests, result }: Message): ChatMessage {
  if (role === 'assistant') return assistantMessage(text, requests);
  return role === 'tool'
    ? { role, content: text, tool_call_id: result?.id ?? null, ...(result?.failed && { is_error: true as const }) }
    : { role, content: text };
}

/** Returns the tool calls that the messages request, each with its result from the messages that follow. */
export function toolCallsIn(messages: readonly ChatMessage[]): ToolCall[] {
  return messages.flatMap(({ tool_calls = [] }, index) => {
    if (tool_calls.length === 0) return [];
    const results: ChatMessage[] = [];
    for (let next = index + 1; messages[next]?.role === 'tool'; next++) results.push(messages[next] as ChatMessage);
    const resultsById = new Map(results.toReversed().map((result) => [result.tool_call_id, result]));
    return tool_calls.map(({ id = null, function: { name, arguments: given } }, position) => {
      const reply =
        (id === null ? undefined : resultsById.get(id)) ??
        (id !== null && results[position]?.tool_call_id ? undefined : results[position]);
      return {
        id,
        name,
        arguments: given.trim() === '' ? {} : structured(given),
        result: structured(reply?.content ?? null),
        error: reply?.is_error ? reply.content || 'error' : null,
      };
    });
  });
}
