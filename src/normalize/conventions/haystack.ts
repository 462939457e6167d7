import { asText, dig, structured } from '../../lib/json.js';
import { keyFinder } from '../../model/key-lists.js';
import type { SpanRole } from '../../model/row.js';
import type { Convention, FactReader } from '../convention.js';
import { text } from '../readers.js';

/** Each kind of span has its own key, such as `haystack.component.input` or `haystack.pipeline.input_data`. */
function payload(key: RegExp): FactReader<unknown> {
  const find = keyFinder((each) => key.test(each) || undefined);
  return ({ attributes }) => {
    const [first] = find(attributes.keys);
    return first && structured(attributes.at(first.index));
  };
}

const output = payload(/^haystack\.[\w.]+\.output(_data)?$/);

/** These match a span's name or, for a component, its class. */
const ROLES: readonly (readonly [RegExp, SpanRole])[] = [
  [/\.llm$|Generator$/, 'llm'],
  [/\.tool$/, 'tool'],
  [/\.agent\.run$/, 'agent'],
  [/Retriever$/, 'retriever'],
  [/Embedder$/, 'embedding'],
];

/** Haystack's own tracer. */
export const haystack: Convention = {
  detect: /^haystack\./,
  contentKeys: /^haystack\.[\w.]+\.((in|out)put(_data)?|tools|state_schema)$/,
  read: {
    role({ span, attributes }) {
      const kind = attributes.text('haystack.component.type') ?? span.name;
      return ROLES.find(([pattern]) => pattern.test(kind))?.[1] ?? 'chain';
    },
    input: payload(/^haystack\.[\w.]+\.input(_data)?$/),
    output,
    toolName: text('haystack.tool.name'),
    errorMessage: (data) =>
      data.attributes.get('haystack.tool.error') === true
        ? (asText(dig(output(data), 'error')) ?? 'the tool failed')
        : undefined,
  },
};
