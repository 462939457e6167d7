import { structured, toText } from '../../lib/json.js';
import type { Convention, SpanData } from '../convention.js';
import { eventName, logIndex } from '../log-events.js';
import { unlessHidden, usageUnder } from '../readers.js';

const logsNamed = logIndex(eventName);
const usage = usageUnder('gen_ai.usage.', 'codex.usage.');

/** Every event of a stream has a span. Only the span of the last one has the call's usage. */
const isModelCall = ({ attributes }: SpanData) => attributes.has('codex.usage.total_tokens');
const isTurn = ({ span }: SpanData) => span.name === 'session_task.turn';

/** The outcome is recorded twice: as a span event without content, and then as a log record with it. */
const toolResult = ({ events }: SpanData) =>
  events.findLast((event) => eventName(event) === 'codex.tool_result')?.attributes;

function prompt(data: SpanData): unknown {
  const { start, end } = data.span;
  const prompts = logsNamed(data, 'codex.user_prompt');
  const own = prompts.length === 1 ? prompts[0] : prompts.find(({ time }) => start <= time && time <= end);
  return own?.attributes.get('prompt');
}

/** The search is limited, so that the work stays linear for a very deep trace. */
const MAX_ANCESTORS = 16;

function modelAbove(data: SpanData): string | undefined {
  let above = data.parent;
  for (let depth = 0; above && depth < MAX_ANCESTORS && !above.attributes.has('model'); depth++) above = above.parent;
  return above?.attributes.text('model');
}

/** Codex CLI, which exports the spans of its own internals. It never records its answer. */
export const codex: Convention = {
  detect: /^codex\.(usage\.|turn\.|tool_result$)/,
  read: {
    role: (data) => (isModelCall(data) ? 'llm' : isTurn(data) ? 'agent' : toolResult(data) ? 'tool' : undefined),
    input: (data) => structured(unlessHidden(isTurn(data) ? prompt(data) : toolResult(data)?.get('arguments'))),
    output: (data) => structured(toolResult(data)?.get('output')),
    usage,
    model: (data) => (isModelCall(data) ? modelAbove(data) : undefined),
    toolName: (data) => toolResult(data)?.text('tool_name'),
    toolCallId: (data) => toolResult(data)?.text('call_id'),
    errorMessage: (data) => (toText(toolResult(data)?.get('success')) === 'false' ? 'the tool failed' : undefined),
  },
};
