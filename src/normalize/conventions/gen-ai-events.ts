import { asFields, asNumber, type Fields, isFields, structured } from '../../lib/json.js';
import { readConversation } from '../../payloads/conversation.js';
import { type Message, readMessage, readRole } from '../../payloads/message.js';
import { asParts } from '../../payloads/parts.js';
import type { SpanData } from '../convention.js';

// Versions of the GenAI conventions put content in attributes, span events or log records. This file reads the last
// two.

type Event = SpanData['events'][number];

/** Returns an attribute of the span, or else of the last event that has it. A stream may repeat a growing value. */
export function attributeOrEvent({ attributes, events }: SpanData, key: string): unknown {
  return attributes.get(key) ?? events.findLast((event) => event.attributes.has(key))?.attributes.get(key);
}

/** Returns an event's fields, from a log record's body, from JSON in one attribute, or from the attributes. */
export function eventFields({ body, attributes }: Event): Fields {
  return asFields(structured(body ?? attributes.get('gen_ai.event.content'))) ?? attributes.toJSON();
}

/** Reads the prompt from `gen_ai.<role>.message` events, one per message. */
export function promptFromEvents({ events }: SpanData): Message[] | undefined {
  const messages = events.flatMap((event) => {
    const role = readRole(/^gen_ai\.(\w+)\.message$/.exec(event.name)?.[1]);
    if (!role) return [];
    const fields = eventFields(event);
    const content = asParts(fields.content) ?? fields.content;
    // ADK puts a whole Gemini message in `content`.
    return (isFields(content) && readMessage(content)) || (readMessage({ ...fields, content, role }) ?? []);
  });
  return messages.length > 0 ? messages : undefined;
}

/** Reads the model's first choice from its `gen_ai.choice` event. */
export function completionFromEvents({ events }: SpanData): Message[] | undefined {
  const choices = events.filter(({ name }) => name === 'gen_ai.choice').map(eventFields);
  const choice = choices.findLast(({ index }) => !asNumber(index));
  if (!choice) return undefined;
  const said = choice.message ?? choice.content;
  const message = structured(said);
  const isMessage = isFields(message) && (typeof said !== 'string' || 'role' in message);
  return readConversation(
    [{ tool_calls: choice.tool_calls, ...(isMessage ? message : { content: asParts(said) ?? said }) }],
    'assistant',
  );
}
