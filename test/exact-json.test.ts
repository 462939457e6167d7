import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { exactInteger, parseExactly, stringifyJson } from '../src/lib/exact-json.js';
import { asNumber, isFields, parseJson, sameJson } from '../src/lib/json.js';

const ID = 1790000000000000001n;

test.each([
  ['9007199254740991', 9007199254740991],
  ['9007199254740992', 9007199254740992n],
  ['-9007199254740993', -9007199254740993n],
  ['1790000000000000001.0', 1.79e18],
  ['1790000000000000001e0', 1.79e18],
  ['0.12345678901234567', 0.12345678901234566],
  [`["${ID}",\n${ID}, "is ${ID}"]`, [`${ID}`, ID, `is ${ID}`]],
  [`["\\\\", ${ID}, "\\", ${ID}"]`, ['\\', ID, `", ${ID}`]],
  [`{"a":"${ID}","a":${ID},"b":${ID},"b":"${ID}"}`, { a: ID, b: `${ID}` }],
])('%s is read exactly', (text, value) => expect(parseExactly(text)).toEqual(value));

test('whatever is written is read back as it was, at any offset in the text', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.bigInt().map(exactInteger),
      fc.bigInt().map(String),
      fc.bigInt({ min: -(10n ** 22n), max: 10n ** 22n }).map(Number),
      fc.jsonValue().map((each) => JSON.parse(JSON.stringify(each))),
      fc.array(tie('value')),
      fc.dictionary(fc.string(), tie('value')),
    ),
  }));
  fc.assert(
    fc.property(value, fc.nat(2), (each, indent) => {
      expect(parseExactly(stringifyJson(each, null, indent))).toEqual(each);
    }),
    { numRuns: 1000 },
  );
});

test('JSON without a long integer is written as the native function writes it', () => {
  const value = { at: new Date(0), gone: undefined, text: `is ${ID}`, list: [Number.NaN, 1e21, 0.1 + 0.2] };
  expect(stringifyJson(value)).toBe(JSON.stringify(value));
});

test('a key named __proto__ stays a key', () => {
  const text = `{"__proto__":{"id":${ID}},"b":{"__proto__":${ID}}}`;
  expect(stringifyJson(parseExactly(text))).toBe(text);
  expect({}.id).toBeUndefined();
});

test('invalid JSON is refused, and so is a value that is too deep', () => {
  for (const text of [`{${ID}:1}`, `[0${ID}]`, `[${ID}`, `${'['.repeat(50_000)}${ID}${']'.repeat(50_000)}`])
    expect(parseJson(text)).toBeUndefined();
});

test('a megabyte of digits is kept as text', () => {
  const digits = '7'.repeat(2 ** 20);
  expect(parseJson(`[${digits}]`)[0] === digits).toBe(true);
});

test('a long integer is a number: not an object, and not its digits in quotes', () => {
  expect([isFields(ID), asNumber(ID)]).toEqual([false, 1.79e18]);
  expect([ID, ID + 1n, `${ID}`, 1.79e18].map((other) => sameJson(ID, other))).toEqual([true, false, false, false]);
  expect(sameJson(parseJson('1e18'), parseJson('1000000000000000000'))).toBe(true);
});

test("a program's own BigInt.prototype.toJSON changes nothing that evalcol writes", () => {
  const { toJSON } = BigInt.prototype;
  onTestFinished(() => Object.assign(BigInt.prototype, { toJSON }) && undefined);
  BigInt.prototype.toJSON = () => 'theirs';
  expect(stringifyJson({ id: ID })).toBe(`{"id":${ID}}`);
});
