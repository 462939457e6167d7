import { asFields, asList, structured } from '../../lib/json.js';
import { type Message, readContent, readRole } from '../../payloads/message.js';
import type { Convention, SpanData } from '../convention.js';
import { usageUnder } from '../readers.js';

const eventNamed = ({ events }: SpanData, name: string) => events.find((event) => event.name === name)?.attributes;
const isModelCall = ({ attributes }: SpanData) => attributes.text('span.type')?.startsWith('inference') ?? false;
const usage = usageUnder('');

/** A message is `{"user": "…"}`. The JavaScript SDK writes it with misplaced quotes, as `{ 'user': '… }'`. */
function readMessages(listed: unknown, fallbackRole: 'user' | 'assistant'): Message[] | undefined {
  const messages = (asList(structured(listed)) ?? [listed]).flatMap((item) => {
    if (typeof item !== 'string') return [];
    const [, ...misquoted] = /^\{ '(\w+)': '([\s\S]*) \}'$/.exec(item) ?? [];
    const [name, content] = Object.entries(asFields(structured(item)) ?? {})[0] ?? misquoted;
    const role = readRole(name);
    return role ? readContent(role, content) : readContent(fallbackRole, item);
  });
  return messages.length > 0 ? messages : undefined;
}

/** Monocle, which records content and usage as span events, and the model as an entity. */
export const monocle: Convention = {
  detect: /^entity\.1\.type$/,
  read: {
    role: (data) => (isModelCall(data) ? 'llm' : undefined),
    input: (data) => (isModelCall(data) ? undefined : structured(eventNamed(data, 'data.input')?.get('input'))),
    prompt: (data) =>
      isModelCall(data) ? readMessages(eventNamed(data, 'data.input')?.get('input'), 'user') : undefined,
    completion: (data) =>
      isModelCall(data) ? readMessages(eventNamed(data, 'data.output')?.get('response'), 'assistant') : undefined,
    usage(data) {
      const attributes = eventNamed(data, 'metadata');
      return attributes && usage({ ...data, attributes });
    },
    model: ({ attributes }) => /^model\.llm\.(.+)/.exec(attributes.text('entity.2.type') ?? '')?.[1],
  },
};
