import { groupBy } from '../lib/lists.js';
import type { LogRecord } from '../model/span.js';
import type { SpanData } from './convention.js';

/** Returns an event's name. Rust's `tracing` puts a source location in the name, and the real name in an attribute. */
export function eventName({ name, attributes }: SpanData['events'][number]): string {
  return attributes.text('event.name') ?? name;
}

/** The events that conventions read: the standard ones, and those of Claude Code, Codex and Gemini CLI. */
const READ_EVENTS =
  /^gen_ai\.|^(claude_code\.)?(assistant_response|tool_result)$|^codex\.(user_prompt|tool_result)$|^gemini_cli\.api_response$/;

/** Whether a log record says something that a row needs. */
export function isGenAiEvent(record: LogRecord): boolean {
  return (
    READ_EVENTS.test(eventName(record)) || record.attributes.keys.some((key) => /^gen_ai\.(in|out)put\./.test(key))
  );
}

/**
 * Returns a function that finds a trace's log records by a key, for a producer that writes them under another span than
 * the one they describe. `keyOf` returns undefined for a record that is of no interest. Each trace is indexed once.
 */
export function logIndex(keyOf: (record: LogRecord) => string | undefined) {
  const indexes = new WeakMap<SpanData['traceLogs'], Map<string | undefined, LogRecord[]>>();
  return ({ traceLogs }: SpanData, key: string | undefined): readonly LogRecord[] => {
    if (key === undefined || traceLogs.length === 0) return [];
    const index = indexes.get(traceLogs) ?? groupBy(traceLogs, keyOf);
    indexes.set(traceLogs, index);
    return index.get(key) ?? [];
  };
}
