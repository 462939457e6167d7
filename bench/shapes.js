import { keyValues, prose } from './workload.js';

// A shape takes a size in characters, and returns a function that puts that much into the spans of a trace.

/** Repeats `make(index)`, or a fixed text, until the size is reached. */
function fill(size, make, separator = '') {
  const parts = [];
  for (let length = 0; length < size; length += parts.at(-1).length + separator.length)
    parts.push(typeof make === 'string' ? make : make(parts.length));
  return parts.join(separator);
}

const list = (size, make) => `[${fill(size, make, ',')}]`;
const object = (size, make) => `{${fill(size, make, ',')}}`;
const json = JSON.stringify;

/** The workload's spans are a model call, a tool, a model call, a tool, the last model call and the agent. */
const [TOOL, LAST_CALL, AGENT] = [1, 4, 5];

/** Sets attributes, by the position of their span. An undefined value removes the attributes under that key. */
const withAttributes = (changes) => (spans) =>
  spans.map((span, position) => {
    const given = Object.entries(changes[position] ?? {});
    const kept = span.attributes.filter(({ key }) => !given.some(([name]) => `${key}.`.startsWith(`${name}.`)));
    const added = keyValues(Object.fromEntries(given.filter(([, value]) => value !== undefined)));
    return { ...span, attributes: [...kept, ...added] };
  });

/** The text is a tool's arguments and its result, and the run's question and its answer. */
const asText = (make) => (size) => {
  // The four texts differ, so that none of them is found in a cache.
  const sides = (shorter) => ({
    'input.value': make(size / 4 - shorter),
    'output.value': make(size / 4 - shorter - 100),
  });
  return withAttributes({ [TOOL]: sides(0), [AGENT]: sides(200) });
};
const repeated = (unit, start = '', end = '') => asText((size) => start + fill(size, unit) + end);
const reply = (value) => ({ 'llm.output_messages': undefined, 'output.value': value });

export const PROSE = asText((size) => prose(size, 1));

/** Text that a pattern or a scanner could be slow on. */
export const TEXTS = {
  'one letter': repeated('a'),
  spaces: repeated(' ', '[', 'x'),
  digits: repeated('4'),
  'escaped line breaks': repeated('\\n'),
  'no-break spaces': repeated('1\u00a0'),
  'open brackets': repeated('['),
  'unclosed tags': repeated('<think>'),
  'closed tags': repeated('<think></think>', '', 'Done'),
  'unclosed Python string': repeated("\\'", "{'a': '"),
  'unclosed JSON string': repeated('\\"', '{"a": "'),
  'near IBANs': repeated('AB12 '),
  'near cards': repeated('4111 '),
  'near phone numbers': repeated('+1 (2) 3-'),
  'near e-mail addresses': repeated('a.b@c-d.e-'),
  'near bank accounts': repeated('12345678 ', 'account '),
  'near secrets': repeated('password: Bearer ://a:'),
  'e-mail addresses': repeated('ann@example.com '),
  secrets: repeated('password=hunter2 '),
};

/** JSON of many small values, each of which is parsed and masked. */
export const STRUCTURES = {
  floats: asText((size) => list(size, (index) => String(Math.sin(index)))),
  'long integers': asText((size) => list(size, (index) => String(4n * 10n ** 17n + 7919n * BigInt(index)))),
  'short strings': asText((size) => list(size, (index) => `"w${index}"`)),
  'strings like JSON': asText((size) => list(size, '"[see 1]"')),
  'wide object': asText((size) => object(size, (index) => `"key${index}":${index}`)),
  records: asText((size) => list(size, (id) => json({ id, name: 'a cup', tags: ['new'] }))),
  'deep lists': asText((size) => '['.repeat(190) + list(size, '"a word"') + ']'.repeat(190)),
  'long key over counts': (size) => {
    const usage = `{"${'k'.repeat(size / 2)}":${object(size / 2, (index) => `"n${index}":1`)}}`;
    return withAttributes({ [LAST_CALL]: { 'output.value': `{"usage":${usage}}` } });
  },
  'hosted tool calls': (size) => {
    const call = (index) =>
      json({ type: 'web_search_call', id: `ws_${index}`, action: { query: 'the refund policy' } });
    return withAttributes({ [LAST_CALL]: reply(`{"output":${list(size, call)}}`) });
  },
  'unanswered tool calls': (size) => {
    const call = (index) => json({ id: `call_${index}`, function: { name: `tool_${index}`, arguments: '{"a":1}' } });
    return withAttributes({
      [LAST_CALL]: reply(`{"role":"assistant","tool_calls":${list(size / 2, call)}}`),
      [AGENT]: { 'output.value': object(size / 2, (index) => `"key${index}":"a few words"`) },
    });
  },
  messages: (size) => {
    const message = (index) => json({ role: index % 2 ? 'assistant' : 'user', content: `This is turn ${index}.` });
    return withAttributes({ 0: { 'input.value': `{"messages":${list(size, message)}}` } });
  },
};

/** Names, which are usually short. */
export const NAMES = {
  'model name': (size) => withAttributes({ [LAST_CALL]: reply(json({ model: fill(size, 'gemini'), choices: [] })) }),
  'attribute name': (size) => withAttributes({ [LAST_CALL]: { [`llm.input_messages${fill(size, '.1')}\n`]: 'Hi' } }),
  'span name': (size) => (spans) =>
    spans.with(TOOL, { ...spans[TOOL], name: `chat ${fill(size, '1')} x`, attributes: [], status: { code: 2 } }),
};
