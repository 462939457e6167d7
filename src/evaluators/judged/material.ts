import type { ChatMessage, Row } from '../../model/row.js';
import type { Data } from './prompt.js';

// The parts of a row that prompts show, as text. Undefined means that the row lacks it.

export function transcript(messages: readonly ChatMessage[]): string | undefined {
  const blocks = messages.map(({ role, content, tool_calls = [] }) =>
    // As JSON, a message cannot pass for the start of another.
    JSON.stringify({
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
  return tool_calls.map(({ id: _, ...call }) => JSON.stringify(call)).join('\n');
}

/** What was said before the answer: for a session all of it, and for a turn with history its earlier turns. */
export function conversation({ kind, messages, turn_start }: Row): string | undefined {
  const shown =
    kind === 'session'
      ? messages
      : messages.slice(0, turn_start).filter(({ role, content }) => role !== 'system' && role !== 'tool' && content);
  return transcript(shown);
}

/** Names a part that a prompt cannot do without. */
export class Missing extends Error {}

/** Labelled blocks. One whose text is undefined is left out, unless it is `required`. */
export function blocks(
  all: Readonly<Record<string, string | null | undefined>>,
  required: readonly string[],
): (string | Data)[] {
  return Object.entries(all).flatMap(([name, text]) => {
    if (text) return ['\n\n', { name, text }];
    if (required.includes(name)) throw new Missing(name);
    return [];
  });
}
