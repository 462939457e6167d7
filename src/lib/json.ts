import { parseExactly, stringifyJson } from './exact-json.js';
import { isJsonObjectOrList, MAX_DEPTH } from './json-scanner.js';

export type Fields = Readonly<Record<string, unknown>>;

/** An integer beyond 2^53 is a `bigint`. The operators `<` and `>` compare the two types exactly. */
export type JsonNumber = number | bigint;

export function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function asFields(value: unknown): Fields | undefined {
  return isFields(value) ? value : undefined;
}

export function asList(value: unknown): readonly unknown[] | undefined {
  return Array.isArray(value) ? value : undefined;
}

/** A non-empty string. */
export function asText(value: unknown): string | undefined {
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export function isNumber(value: unknown): value is JsonNumber {
  return typeof value === 'number' || typeof value === 'bigint';
}

export function isInteger(value: unknown): value is JsonNumber {
  return typeof value === 'bigint' || Number.isInteger(value);
}

/** Orders two numbers exactly. Subtraction would throw if only one were a `bigint`. */
export function compareNumbers(a: JsonNumber, b: JsonNumber): number {
  return Number(a > b) - Number(a < b);
}

/** Rounds a `bigint`, for a place that takes a quantity and never an id. Anything else stays as it is. */
export function roundedInteger(value: unknown): unknown {
  return typeof value === 'bigint' ? Number(value) : value;
}

/** A quantity: a number, or text that holds one. An integer beyond 2^53 is rounded. */
export function asNumber(value: unknown): number | undefined {
  const number = typeof value === 'string' && value !== '' ? Number(value) : roundedInteger(value);
  return typeof number === 'number' && !Number.isNaN(number) ? number : undefined;
}

/** The value at a path of keys and indexes, if every step exists. */
export function dig(value: unknown, ...path: readonly (string | number)[]): unknown {
  let current = value;
  for (const step of path) {
    if (typeof current !== 'object' || current === null) return undefined;
    current = (current as Fields)[step];
  }
  return current;
}

/** The value of JSON text, or undefined when the text is not JSON. */
export function parseJson(text: string): unknown {
  try {
    const value: unknown = parseExactly(text);
    return mayBeDeep(text) && exceedsDepth(value, MAX_DEPTH) ? undefined : value;
  } catch {
    return undefined;
  }
}

/** Parses text that holds a JSON object or list. Anything else, `5752` included, stays as it is. */
export function structured(value: unknown): unknown {
  return typeof value === 'string' && opensBracket(value) ? (parseBracketed(value) ?? value) : value;
}

const SHORT_TEXT = 2 * MAX_DEPTH;
const SCANS_AFTER_FAILURE = 100;
let scansLeft = 0;

/**
 * A failed parse costs as much as dozens of short ones that succeed, and a list can hold a million texts such as
 * `[see 1]`. After a failure, the next short texts are therefore scanned first. The result is the same either way.
 */
function parseBracketed(text: string): unknown {
  const last = text.charCodeAt(text.length - 1);
  if (last !== CLOSE_LIST && last !== CLOSE_OBJECT && last > SPACE) return undefined;
  if (text.length > SHORT_TEXT) return parseJson(text);
  const value = scansLeft > 0 && !isJsonObjectOrList(text) ? undefined : parseJson(text);
  scansLeft = value === undefined ? SCANS_AFTER_FAILURE : Math.max(0, scansLeft - 1);
  return value;
}

const [SPACE = 0, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [...' []{}'].map((character) =>
  character.charCodeAt(0),
);

/** Whether text begins with `[` or `{`, perhaps after white space. The first character nearly always tells. */
function opensBracket(text: string): boolean {
  if (text === '') return false;
  const first = text.charCodeAt(0);
  return first === OPEN_LIST || first === OPEN_OBJECT || (first <= SPACE && /^\s*[[{]/.test(text));
}

/** Text as it is, anything else as JSON. */
export function toText(value: unknown): string {
  if (typeof value === 'string') return value;
  return isInteger(value) ? String(value) : (stringifyJson(value) ?? '');
}

/** Text with few brackets cannot nest deeply, and counting them is quicker than walking the parsed value. */
function mayBeDeep(text: string): boolean {
  let left = MAX_DEPTH;
  if (text.length <= 2 * left) return false;
  for (const bracket of ['[', '{'])
    for (let at = text.indexOf(bracket); at >= 0 && left >= 0; at = text.indexOf(bracket, at + 1)) left--;
  return left < 0;
}

function exceedsDepth(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (depth === 0) return true;
  if (Array.isArray(value)) return value.some((item) => exceedsDepth(item, depth - 1));
  for (const key in value) if (exceedsDepth((value as Fields)[key], depth - 1)) return true;
  return false;
}

/** Whether text begins as JSON and ends before its brackets close, which shows that a size limit truncated it. */
export function isCutJson(text: string): boolean {
  if (!opensBracket(text) || !/^(?:\[\s*)*(?:\{\s*"|\[\s*")/.test(text.slice(0, 64))) return false;
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (inString && character === '\\') at++;
    else if (character === '"') inString = !inString;
    else if (inString) continue;
    else if (character === '{' || character === '[') depth++;
    else if ((character === '}' || character === ']') && --depth === 0) return false;
  }
  return true;
}

/** Deep equality of JSON values. The order of keys and the sign of a zero do not count. */
export function sameJson(a: unknown, b: unknown): boolean {
  if (Array.isArray(a)) return Array.isArray(b) && sameItems(a, b);
  if (!isFields(a) || !isFields(b)) return a === b || (isNumber(a) && isNumber(b) && a <= b && a >= b);
  for (const key in a) if (!Object.hasOwn(b, key) || !sameJson(a[key], b[key])) return false;
  return countFields(a) === countFields(b);
}

function sameItems(a: readonly unknown[], b: readonly unknown[]): boolean {
  if (a.length !== b.length) return false;
  for (let at = 0; at < a.length; at++) if (!sameJson(a[at], b[at])) return false;
  return true;
}

/** The same as `Object.keys(fields).length`, without allocating the list. */
export function countFields(fields: object): number {
  let count = 0;
  for (const _ in fields) count++;
  return count;
}
