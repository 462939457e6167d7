import { structured, toText } from '../../lib/json.js';
import type { Convention, SpanData } from '../convention.js';
import { eventName, logIndex } from '../log-events.js';
import { unlessHidden, value } from '../readers.js';

const isEvent = (event: SpanData['events'][number], name: string) =>
  eventName(event).replace('claude_code.', '') === name;

const toolResults = logIndex((log) => (isEvent(log, 'tool_result') ? log.attributes.text('tool_use_id') : undefined));

/** Returns the attributes of the log record that reports a tool span's outcome. */
function outcome(data: SpanData) {
  if (data.span.name !== 'claude_code.tool') return undefined;
  return toolResults(data, data.attributes.text('tool_use_id'))[0]?.attributes;
}

const userPrompt = value('user_prompt');

/** Claude Code follows the GenAI conventions for models and usage, and writes content as log records of its own. */
export const claudeCode: Convention = {
  detect: /^(user_prompt|tool_use_id)$/,
  contentKeys: /^user_prompt$/,
  read: {
    input: (data) => userPrompt(data) ?? structured(unlessHidden(outcome(data)?.get('tool_input'))),
    output: ({ events }) =>
      unlessHidden(events.findLast((event) => isEvent(event, 'assistant_response'))?.attributes.get('response')),
    errorMessage(data) {
      const found = outcome(data);
      return found && toText(found.get('success')) === 'false' ? (found.text('error') ?? 'the tool failed') : undefined;
    },
  },
};
