import { asList, dig, structured } from '../../lib/json.js';
import { resultText } from '../../payloads/parts.js';
import type { Convention, SpanData } from '../convention.js';
import { attributeOrEvent, eventFields } from './gen-ai-events.js';

/** Reads a field of a tool span's event. Other spans use the same events for messages, which `genAi` reads. */
function toolEvent({ attributes, events }: SpanData, name: string, field: string): unknown {
  const event = attributes.has('gen_ai.tool.name') ? events.find((each) => each.name === name) : undefined;
  return event && eventFields(event)[field];
}

/** With the latest conventions switched on, a tool's call and result are each the one part of a message. */
function toolPart(data: SpanData, key: string): unknown {
  if (!data.attributes.has('gen_ai.tool.name')) return undefined;
  return dig(asList(structured(attributeOrEvent(data, key))), 0, 'parts', 0);
}

/** Strands Agents follows the GenAI conventions, but records what a tool was given and returned as events. */
export const strands: Convention = {
  detect: /^gen_ai\.(event\.start_time|tool\.status)$/,
  contentKeys: /^system_prompt$/,
  read: {
    input: (data) =>
      structured(
        toolEvent(data, 'gen_ai.tool.message', 'content') ?? dig(toolPart(data, 'gen_ai.input.messages'), 'arguments'),
      ),
    output(data) {
      const result =
        toolEvent(data, 'gen_ai.choice', 'message') ?? dig(toolPart(data, 'gen_ai.output.messages'), 'response');
      return result === undefined ? undefined : structured(resultText(result));
    },
    errorMessage: ({ attributes }) =>
      attributes.text('gen_ai.tool.status', 'tool.status') === 'error' ? 'the tool reported an error' : undefined,
  },
};
