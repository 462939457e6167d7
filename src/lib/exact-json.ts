// A double cannot hold every integer beyond 2^53, so users' data holds such an integer as a `bigint`. Every other
// number is a `number`. The native JSON functions do the work, with a second pass only for text that has a long integer.

/** Converting digits to a `bigint` takes more than linear time, and Python refuses over 4300 of them. */
const MAX_DIGITS = 4000;
/** An integer with fewer digits is below 2^53. */
const MIN_DIGITS = 16;

/** The usual form of an integer: a `number` if that is safe, and otherwise a `bigint`. */
export function exactInteger(value: bigint): number | bigint {
  const rounded = Number(value);
  return Number.isSafeInteger(rounded) ? rounded : value;
}

/** Reads a valid integer literal. One of over `MAX_DIGITS` stays text, which also keeps its digits. */
export function readInteger(literal: string): number | bigint | string {
  return literal.length > MAX_DIGITS ? literal : exactInteger(BigInt(literal));
}

/** Like `JSON.parse`, with the same errors, but it rounds no integer. */
export function parseExactly(text: string): unknown {
  const rounded: unknown = JSON.parse(text);
  if (!mayHaveLongInteger(text)) return rounded;
  const quoted = quoteLongIntegers(text);
  return quoted === text ? rounded : restoreIntegers(rounded, JSON.parse(quoted));
}

let bigintsWritten = 0;

function toJSON(this: bigint): string {
  bigintsWritten++;
  return this.toString();
}

// Users' code calls `JSON.stringify` on rows, which would throw on a `bigint`. With this method it writes the digits as
// text. A program that has its own method keeps it.
const bigints = BigInt.prototype as { toJSON?: unknown };
if (!bigints.toJSON) Object.defineProperty(bigints, 'toJSON', { value: toJSON, writable: true, configurable: true });

type Holder = Record<string, unknown>;
type Replacer = (this: Readonly<Holder>, key: string, value: unknown) => unknown;

/**
 * Like `JSON.stringify`, but it writes a `bigint` as a bare number. It writes a double beyond 2^53 with a fraction, so
 * that `parseExactly` reads each back as what it was.
 */
export function stringifyJson(value: unknown, replacer?: Replacer | null, indent?: number): string {
  if (!replacer && bigints.toJSON === toJSON) {
    const before = bigintsWritten;
    const text: string | undefined = JSON.stringify(value, null, indent);
    if (text === undefined || (bigintsWritten === before && !mayHaveLongInteger(text))) return text;
  }
  let isMarked = false;
  function mark(this: Holder, key: string, converted: unknown): unknown {
    const original = this[key];
    const given = typeof original === 'bigint' ? original : converted;
    const each = replacer ? replacer.call(this, key, given) : given;
    if (typeof each !== 'bigint' && !looksLikeLongInteger(each)) return each;
    isMarked = true;
    return typeof each === 'bigint' ? `${MARK}${each}` : `${MARK}${each}.0`;
  }
  const text = JSON.stringify(value, mark, indent);
  return isMarked ? text.replace(MARKED_NUMBER, '$1') : text;
}

/** From 1e21 on, JavaScript writes a number with an exponent. */
function looksLikeLongInteger(value: unknown): boolean {
  return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;
}

/** Starts a string that stands for a number. It is random and never written out, so no data can contain it. */
const MARK = `${crypto.getRandomValues(new Uint32Array(4)).join('_')}:`;
const MARKED_NUMBER = new RegExp(`"${MARK}([^"]+)"`, 'g');

const isDigit = (code: number) => code >= 48 && code <= 57;

/**
 * Whether a long run of digits stands where a JSON value can start. It may still be inside a string. Any such run covers
 * one of every `MIN_DIGITS` characters, so the others are mostly not read.
 */
function mayHaveLongInteger(text: string): boolean {
  for (let at = MIN_DIGITS - 1; at < text.length; at += MIN_DIGITS) {
    if (!isDigit(text.charCodeAt(at))) continue;
    let start = at;
    while (start > 0 && isDigit(text.charCodeAt(start - 1))) start--;
    while (at < text.length && isDigit(text.charCodeAt(at))) at++;
    if (at - start < MIN_DIGITS) continue;
    const before = text[start - 1] === '-' ? text[start - 2] : text[start - 1];
    if (before === undefined || ':,[ \t\r\n'.includes(before)) return true;
  }
  return false;
}

/** Puts quotes around each integer beyond 2^53 in valid JSON. */
function quoteLongIntegers(json: string): string {
  const token = /"|-?\d[\d.eE+-]*/g;
  let quoted = '';
  let copied = 0;
  for (let match = token.exec(json); match; match = token.exec(json)) {
    const [found] = match;
    if (found === '"') token.lastIndex = endOfString(json, match.index);
    else if (found.length >= MIN_DIGITS && !/[.eE]/.test(found) && !Number.isSafeInteger(Number(found))) {
      quoted += `${json.slice(copied, match.index)}"${found}"`;
      copied = token.lastIndex;
    }
  }
  return quoted + json.slice(copied);
}

/** The position after the string that opens at `start`. */
function endOfString(json: string, start: number): number {
  let at = start + 1;
  while (at < json.length && json[at] !== '"') at += json[at] === '\\' ? 2 : 1;
  return at + 1;
}

/** The two values differ only where one has a rounded number and the other its digits. No depth overflows the stack. */
function restoreIntegers(rounded: unknown, quoted: unknown): unknown {
  const root = { value: rounded };
  const pending: [Holder, Holder][] = [[root, { value: quoted }]];
  for (let pair = pending.pop(); pair; pair = pending.pop()) {
    const [target, source] = pair;
    for (const key of Object.keys(target)) {
      const [value, written] = [target[key], source[key]];
      if (typeof value === 'number' && typeof written === 'string') target[key] = readInteger(written);
      else if (typeof value === 'object' && value !== null) pending.push([value as Holder, written as Holder]);
    }
  }
  return root.value;
}
