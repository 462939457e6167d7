import { asFields, asNumber, type Fields, isFields, structured } from '../../lib/json.js';
import { readConversation } from '../../payloads/conversation.js';
import { type Message, readMessage, readRole } from '../../payloads/message.js';
import { asParts } from '../../payloads/parts.js';
import type { SpanData } from '../convention.js';

// The GenAI conventions have moved content between attributes, span events and log records. These read the last two.

type Event = SpanData['events'][number];

/** An attribute of the span, or else of one of its events. */
export function attributeOrEvent({ attributes, events }: SpanData, key: string): unknown {
  return attributes.get(key) ?? events.find((event) => event.attributes.has(key))?.attributes.get(key);
}

/** A log record has a body. A span event has the same fields as attributes, or as JSON in one of them. */
export function eventFields({ body, attributes }: Event): Fields {
  return asFields(structured(body ?? attributes.get('gen_ai.event.content'))) ?? attributes.toJSON();
}

/** The prompt, from one `gen_ai.<role>.message` event per message. */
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

/** The first choice, from its `gen_ai.choice` event. */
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
