import { stringifyJson } from '../../lib/exact-json.js';
import type { ChatMessage, Row } from '../../model/row.js';
import type { RowText } from './prompt.js';

// Formats the parts of a row as text for a prompt. A function returns undefined when the row lacks its part.

export function transcript(messages: readonly ChatMessage[]): string | undefined {
  const blocks = messages.map(({ role, content, tool_calls = [] }) =>
    // Each message is JSON, so that its content cannot imitate the start of another message.
    stringifyJson({
      role,
      ...(content && { content }),
      ...(tool_calls.length > 0 && { calls: tool_calls.map((call) => call.function) }),
    }),
  );
  return blocks.join('\n') || undefined;
}

export function documents({ context }: Row): string | undefined {
  return context.map((text, index) => (context.length > 1 ? `[${index + 1}] ${text}` : text)).join('\n\n') || undefined;
}

export function toolCalls({ tool_calls }: Row): string {
  return tool_calls.map(({ id: _, ...call }) => stringifyJson(call)).join('\n');
}

/** Returns a session's whole transcript, or a trace's earlier turns without system and tool messages. */
export function conversation({ kind, messages, turn_start }: Row): string | undefined {
  if (kind === 'session') return transcript(messages);
  const earlier = messages.slice(0, turn_start);
  return transcript(earlier.filter(({ role, content }) => role !== 'system' && role !== 'tool' && content));
}

/** Thrown when the row lacks a part that the prompt needs. The message is the name of that part. */
export class MissingPart extends Error {}

/** Returns a named prompt block for each text. An empty text is left out, or throws if it is `required`. */
export function promptBlocks(
  all: Readonly<Record<string, string | null | undefined>>,
  required: readonly string[],
): (string | RowText)[] {
  return Object.entries(all).flatMap(([name, text]) => {
    if (text) return ['\n\n', { name, text }];
    if (required.includes(name)) throw new MissingPart(name);
    return [];
  });
}
