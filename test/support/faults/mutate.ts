import { captureNames, readCapture } from '../captures.js';
import { anyValue } from '../otlp.js';

export const captures = captureNames().map((name) => readCapture(name));
const recorded = captures.map(({ items }) => items());

const nested = (open, close, depth) => `${open.repeat(depth)}1${close.repeat(depth)}`;
const TEXTS = [
  '',
  ' ',
  '{',
  '\0',
  '\ud800',
  '__proto__',
  'constructor',
  'toString',
  '-1',
  '1e999',
  'a/b\n',
  'x'.repeat(5000),
];
const ODD_VALUES = [
  ...TEXTS,
  null,
  true,
  0,
  -1,
  0.5,
  2 ** 52,
  1e300,
  [],
  [null],
  [[]],
  {},
  { type: 5 },
  { toString: 1 },
];
/** These are JSON text, because the deepest would overflow the stack in `JSON.stringify`. */
const DEEPLY_NESTED = [60, 3000, 20_000].flatMap((depth) => [
  nested('[', ']', depth),
  nested('{"content":', '}', depth),
]);
const TIMES = ['0', '1', '9223372036854775807', '18446744073709551615'];
const PLACEHOLDER = '@hole@';

function slotsIn(parent, slots = []) {
  for (const [key, each] of Object.entries(parent)) {
    slots.push([parent, key]);
    if (typeof each === 'object' && each !== null) slotsIn(each, slots);
  }
  return slots;
}

/** Replaces one value inside JSON text with `replacement`. Text that is not JSON is replaced whole. */
function withPart(text, replacement, { pick }) {
  try {
    const holder = [JSON.parse(text)];
    const [parent, key] = pick(slotsIn(holder));
    parent[key] = PLACEHOLDER;
    return JSON.stringify(holder[0]).replace(`"${PLACEHOLDER}"`, () => replacement);
  } catch {
    return replacement;
  }
}

const anyAttribute = ({ pick }) => pick(pick(pick(recorded)).attributes ?? []) ?? { key: 'none', value: {} };

const ofAttribute = (change) => (item, _items, dice) => {
  const holder = dice.pick([item, item, item, ...(item.events ?? [])]);
  const attribute = dice.pick(holder.attributes ?? []);
  if (attribute) Object.assign(attribute, change(attribute, dice));
};
const ofText = (change) =>
  ofAttribute(({ value }, dice) => ({ value: { stringValue: change(value?.stringValue ?? '', dice) } }));

/** Each mutation changes one span or log record in place, and leaves the request valid OTLP. */
const MUTATIONS = [
  ofAttribute((_, { pick }) => ({ value: anyValue(pick(ODD_VALUES.filter((each) => each !== 1e300))) })),
  ofAttribute((_, { pick }) => ({ value: { doubleValue: pick(['NaN', 'Infinity', '-Infinity', 1e300]) } })),
  ofAttribute((_, dice) => ({ value: structuredClone(anyAttribute(dice).value) })),
  ofAttribute((_, dice) => ({ key: anyAttribute(dice).key })),
  ofAttribute(({ key }, { pick }) => ({ key: key.replace(/\.\d+/, pick(['.4294967294', '.-1', '.__proto__', ''])) })),
  ofAttribute(({ key }, { pick }) => ({ key: key + pick(['.0', '.__proto__.x', '.length', '.a'.repeat(10_000)]) })),
  ofText((text, { below }) => text.slice(0, below(text.length))),
  ofText((text, dice) => withPart(text, JSON.stringify(dice.pick(ODD_VALUES)), dice)),
  ofText((text, dice) => withPart(text, JSON.stringify(dice.pick(ODD_VALUES)), dice)),
  ofText((text, dice) => withPart(text, dice.pick(DEEPLY_NESTED), dice)),
  ofText((text) => JSON.stringify(text)),
  (item, _, { pick }) => item.attributes?.push({ key: pick(['session.id', 'user.id']), value: anyValue(pick(TEXTS)) }),
  (item, _, { pick }) => item.attributes?.push(...structuredClone(pick(pick(recorded)).attributes ?? [])),
  (item, items, { pick }) =>
    Object.assign(item, { parentSpanId: pick([pick(items).spanId ?? '', '', 'f'.repeat(16)]) }),
  (item, items, { pick }) => Object.assign(item, { spanId: pick(items).spanId || item.spanId || '' }),
  (item, _, { pick }) => Object.assign(item, { [pick(['startTimeUnixNano', 'endTimeUnixNano'])]: pick(TIMES) }),
  (item, _, { pick }) => Object.assign(item, { name: pick(TEXTS), status: { code: 2, message: pick(TEXTS) } }),
  (item, _, { pick }) => Object.assign(item, { scope: pick(pick(recorded)).scope }),
  (item, _, { pick }) => Object.assign(item, { attributes: [], body: anyValue(pick(TEXTS)) }),
  (item, items, { below }) => items.push({ ...structuredClone(item), spanId: String(1e15 + below(1e15)) }),
];

/** Returns the spans and log records of a capture as one trace with this id, after a few mutations. */
export function mutant(traceId, dice) {
  const items = structuredClone(dice.pick(recorded)).map((item) => ({ ...item, traceId }));
  for (let left = 1 + dice.below(12); left > 0; left--) dice.pick(MUTATIONS)(dice.pick(items), items, dice);
  return items;
}

const TOKENS = ['null', '[', ']', '{', '}', '"', '\\', '\\ud800', '1e999', '-', ':', ',', '[]', '{}'].map((text) =>
  Buffer.from(text),
);
/** Varints at the limits of 32 and 64 bits, an unterminated varint, the tags of protobuf groups, and a zero. */
const WIRE = ['ffffffff07', 'ffffffff0f', 'ffffffffffffffffff01', 'ff'.repeat(11), '0b', '0c', '00'].map((hex) =>
  Buffer.from(hex, 'hex'),
);

/** Returns the bytes with a few ranges overwritten, deleted, duplicated or inserted. */
export function garbled(bytes, { below, pick }) {
  let result = bytes;
  for (let left = 1 + below(3); left > 0; left--) {
    const [at, from] = [below(result.length), below(result.length)];
    const piece = pick([Buffer.of(below(256)), pick(TOKENS), pick(WIRE), result.subarray(from, from + below(200))]);
    const replaced = pick([piece.length, piece.length, piece.length, 0, below(200), result.length]);
    result = Buffer.concat([result.subarray(0, at), piece, result.subarray(at + replaced)]);
  }
  return result;
}

/** Returns a JSON document in which one value is replaced by an odd or deeply nested one. */
export function misshapen(text, dice) {
  return Buffer.from(
    withPart(text, dice.pick([...ODD_VALUES.map((each) => JSON.stringify(each)), ...DEEPLY_NESTED]), dice),
  );
}
