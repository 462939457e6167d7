import { asList, dig, structured } from '../../lib/json.js';
import { resultText } from '../../payloads/parts.js';
import type { Convention, Evidence } from '../convention.js';
import { attributeOrEvent, eventFields } from './gen-ai-events.js';

/** A field of one of a tool span's events. Other spans use the same events for messages, which `genAi` reads. */
function toolEvent({ attributes, events }: Evidence, name: string, field: string): unknown {
  const event = attributes.has('gen_ai.tool.name') ? events.find((each) => each.name === name) : undefined;
  return event && eventFields(event)[field];
}

/** With the latest conventions switched on, a tool's call and result are each the one part of a message. */
function toolPart(evidence: Evidence, key: string): unknown {
  if (!evidence.attributes.has('gen_ai.tool.name')) return undefined;
  return dig(asList(structured(attributeOrEvent(evidence, key))), 0, 'parts', 0);
}

/** Strands Agents follows the GenAI conventions, but records what a tool was given and returned as events. */
export const strands: Convention = {
  marks: /^gen_ai\.(event\.start_time|tool\.status)$/,
  content: /^system_prompt$/,
  read: {
    input: (evidence) =>
      structured(
        toolEvent(evidence, 'gen_ai.tool.message', 'content') ??
          dig(toolPart(evidence, 'gen_ai.input.messages'), 'arguments'),
      ),
    output(evidence) {
      const result =
        toolEvent(evidence, 'gen_ai.choice', 'message') ??
        dig(toolPart(evidence, 'gen_ai.output.messages'), 'response');
      return result === undefined ? undefined : structured(resultText(result));
    },
    failure: ({ attributes }) =>
      attributes.text('gen_ai.tool.status', 'tool.status') === 'error' ? 'the tool reported an error' : undefined,
  },
};
