import fc from 'fast-check';
import { expect, test } from 'vitest';
import { cardLength, ibanLength } from '../../src/lib/checksums.js';
import { parseJson, structured } from '../../src/lib/json.js';
import { rewriteJson } from '../../src/lib/json-scanner.js';
import { unescaped } from '../../src/processors/redact/escapes.js';
import { KINDS, Masker } from '../../src/processors/redact/masker.js';

// The scanners are written for speed, so each is compared with a plain statement of its rule.

const RUNS = { seed: 1, numRuns: 5000 };
const textOf = (...pieces: string[]) =>
  fc.array(fc.constantFrom(...pieces), { maxLength: 30, size: 'max' }).map((each) => each.join(''));

function longestValid(text: string, format: RegExp, isValid: (compact: string) => boolean): number {
  for (let end = text.length; end > 0; end--) {
    const start = text.slice(0, end);
    if (format.test(start) && !/\w/.test(text.charAt(end)) && isValid(start.replace(/[ -]/g, ''))) return end;
  }
  return 0;
}

test('a card is the longest run of groups that passes the Luhn check', () => {
  const passesLuhn = (digits: string) => {
    const weighted = [...digits].reverse().map((digit, place) => Number(digit) * (1 + (place % 2)));
    return [...weighted.join('')].reduce((sum, digit) => sum + Number(digit), 0) % 10 === 0;
  };
  const rest = textOf(...'0123456789', ' 4242', '-1881', ' 07', ' ', '-', 'x');
  fc.assert(
    fc.property(rest, (each) => {
      const text = `4111${each}`;
      expect(cardLength(text, 0)).toBe(longestValid(text, /^\d(?:[ -]?\d){12,18}$/, passesLuhn));
    }),
    RUNS,
  );
});

test('an IBAN is the longest run of groups that leaves 1 modulo 97', () => {
  const isIban = (compact: string) =>
    BigInt((compact.slice(4) + compact.slice(0, 4)).replace(/[A-Z]/g, (each) => `${Number.parseInt(each, 36)}`)) %
      97n ===
    1n;
  const rest = textOf(...'0189AZ', ' WEST', ' 1234', ' 56', ' 7', ' ', '_');
  fc.assert(
    fc.property(rest, (each) => {
      const text = `GB82${each}`;
      expect(ibanLength(text, 0)).toBe(longestValid(text, /^.{4}(?: ?[A-Z\d]){11,30}$/, isIban));
    }),
    RUNS,
  );
});

test('an escape becomes spaces, or an "@", of the same length', () => {
  const plainly = (text: string) =>
    text.replace(/%40|\\(?:[nrt]|u[\da-f]{4})/gi, (found) =>
      found.endsWith('40') ? '@'.padStart(found.length, '.') : ' '.repeat(found.length),
    );
  const texts = textOf('\\', '%', '40', '00', 'e9', '\\u', 'n', 'T', 'é', '\ud83d');
  fc.assert(
    fc.property(texts, (text) => unescaped(text) === plainly(text)),
    RUNS,
  );
});

test('text is read and masked as JSON only if it parses as an object or a list', () => {
  const same = (text: string) => text;
  const rewriter = { key: same, string: same, number: same, marks: () => false };
  const isObject = (value: unknown) => typeof value === 'object' && value !== null;
  const damage = fc.constantFrom('', ...'",:\\]}0e-. \t\u00a0');
  fc.assert(
    fc.property(fc.json(), fc.nat(), damage, fc.nat(1), (json, place, inserted, removed) => {
      const at = place % json.length;
      const text = json.slice(0, at) + inserted + json.slice(at + removed);
      expect(structured(text)).toEqual(isObject(parseJson(text)) ? parseJson(text) : text);
      expect(rewriteJson(text, rewriter)).toBe(isObject(parseJson(text)) ? text : undefined);
    }),
    RUNS,
  );
});

test('JSON that is nested in strings too many times is masked whole', () => {
  const mask = (text: string) => new Masker(KINDS, []).text(text).replaceAll('\\', '');
  const nested = (text: string, levels: number): string =>
    levels === 0 ? text : nested(JSON.stringify([text]), levels - 1);
  expect(mask(nested('Mail jo@example.com', 12))).toContain('["Mail [email]"]');
  expect(mask(nested('Mail jo@example.com', 13))).toContain('["[redacted]"]');
});

test('long texts that differ only at the end are each masked', () => {
  const masker = new Masker(KINDS, []);
  const start = 'word '.repeat(1000);
  const ends = ['jo@example.com', 'jo at example.', 'jo@example.com'];
  expect(ends.map((end) => masker.text(start + end).slice(start.length))).toEqual(['[email]', ends[1], '[email]']);
});
