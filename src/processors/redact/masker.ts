import type { RE2JS } from 're2js';
import { type Fields, isFields, isNumber } from '../../lib/json.js';
import { type JsonRewriter, rewriteJson } from '../../lib/json-scanner.js';
import { memoize } from '../../lib/memo.js';
import { ENTITIES, findPersonalData, mayBePersonalNumber } from '../../lib/personal-data.js';
import { findApiKeys, isSecretField } from './api-keys.js';
import { unescaped } from './escapes.js';

export const KINDS = [...ENTITIES, 'api_key'] as const;
type Kind = (typeof KINDS)[number];

interface MaskedRange {
  readonly label: string;
  readonly start: number;
  readonly end: number;
}

/** Replaces a whole value when masking it fails, so that nothing unchecked gets through. */
const UNCHECKED = '[redacted]';
/** One search is linear, but many can be quadratic together. After this timeout the rest of the text is masked. */
const PATTERN_TIMEOUT_MS = 250;
const PATTERN_TIMEOUT_MS_PER_CHARACTER = 0.002;
/** Each level of JSON inside a JSON string reads the text again. A string beyond this many levels is masked whole. */
const MAX_NESTING = 12;
/** No kind is shorter than an address such as `a@b.cc`. */
const MIN_KIND_LENGTH = 6;
/** A number below this has too few digits to be of any kind. */
const MIN_PERSONAL_NUMBER = 1e12;
/** A row holds the same text in several fields, so the last few texts of this length or more are masked only once. */
const LONG_TEXT = 2000;
const MAX_REMEMBERED = 16;

/** Replaces personal data and secrets with their kind in brackets, such as `[email]`. Masking never throws. */
export class Masker {
  readonly #kinds: readonly Kind[];
  readonly #patterns: readonly RE2JS[];
  /** A memoized `text`, for short strings that repeat, such as names and keys. */
  readonly name = memoize((name) => this.text(name));
  readonly #isSecret = memoize((name) => this.#kinds.includes('api_key') && isSecretField(name));
  readonly #inJson: JsonRewriter = {
    key: (name) => this.text(name),
    string: (text, isSecret) => (isSecret && text !== '' ? '[api_key]' : this.text(text)),
    number: (literal, isSecret) =>
      isSecret ? '[api_key]' : this.#patterns.length > 0 || mayBePersonalNumber(literal) ? this.text(literal) : literal,
    marks: (name) => this.#isSecret(name),
  };
  readonly #remembered: { readonly text: string; readonly masked: string }[] = [];
  #nesting = 0;

  constructor(kinds: readonly Kind[], patterns: readonly RE2JS[]) {
    this.#kinds = kinds;
    this.#patterns = patterns;
  }

  /** Text that holds JSON is masked value by value, so that escapes hide nothing and it stays JSON. */
  text(text: string): string {
    if (text.length < MIN_KIND_LENGTH && this.#patterns.length === 0) return text;
    if (text.length < LONG_TEXT) return this.#mask(text);
    const remembered = this.#remembered;
    const known = remembered.find((each) => each.text === text);
    if (known) return known.masked;
    const masked = this.#mask(text);
    // Unmasked text is not kept beyond the work in hand.
    if (remembered.length === 0) queueMicrotask(() => remembered.splice(0));
    if (remembered.push({ text, masked }) > MAX_REMEMBERED) remembered.shift();
    return masked;
  }

  #mask(text: string): string {
    if (this.#nesting > MAX_NESTING) return UNCHECKED;
    this.#nesting++;
    try {
      const masked = rewriteJson(text, this.#inJson);
      // A user's pattern may span a key and its value.
      return replace(masked ?? text, this.#withPatterns(masked ?? text, masked ? [] : this.#findKinds(text)));
    } catch {
      return UNCHECKED;
    } finally {
      this.#nesting--;
    }
  }

  /** Masks any JSON value, keys included. A number that must be masked becomes text. */
  value<Value>(value: Value, isSecret = false): Value {
    try {
      if (typeof value === 'string' || isNumber(value)) {
        if (isSecret && value !== '') return '[api_key]' as Value;
        if (typeof value === 'number' && Math.abs(value) < MIN_PERSONAL_NUMBER && this.#patterns.length === 0)
          return value;
        const text = String(value);
        const masked = typeof value === 'string' ? this.text(text) : this.#inJson.number(text, false);
        return masked === text ? value : (masked as Value);
      }
      if (Array.isArray(value)) return value.map((item) => this.value(item, isSecret)) as Value;
      return isFields(value) ? (this.#fields(value, isSecret) as Value) : value;
    } catch {
      return UNCHECKED as Value;
    }
  }

  field<Value>(name: string, value: Value): Value {
    return this.value(value, this.#isSecret(name));
  }

  #fields(fields: Fields, isSecret: boolean): Fields {
    const masked: Record<string, unknown> = {};
    let count = 0;
    for (const name of Object.keys(fields)) {
      let key = this.name(name);
      if (Object.hasOwn(masked, key)) key = `${key} ${count + 1}`;
      count++;
      const value = this.value(fields[name], isSecret || this.#isSecret(name));
      // Assigning to this key would set the prototype.
      if (key === '__proto__')
        Object.defineProperty(masked, key, { value, enumerable: true, writable: true, configurable: true });
      else masked[key] = value;
    }
    return masked;
  }

  #findKinds(original: string): MaskedRange[] {
    const text = unescaped(original);
    const found: MaskedRange[] = [];
    if (this.#kinds.includes('api_key'))
      findApiKeys(text, (start, end) => found.push({ label: 'api_key', start, end }));
    for (const { entity, start, text: data } of findPersonalData(text))
      if (this.#kinds.includes(entity)) found.push({ label: entity, start, end: start + data.length });
    return found;
  }

  /** Adds the matches of the user's patterns to `found`. */
  #withPatterns(original: string, found: MaskedRange[]): MaskedRange[] {
    for (const pattern of this.#patterns) {
      for (const text of new Set([original, unescaped(original)])) {
        const deadline = performance.now() + PATTERN_TIMEOUT_MS + PATTERN_TIMEOUT_MS_PER_CHARACTER * text.length;
        for (let matcher = pattern.matcher(text), matches = 1; matcher.find(); matches++) {
          const isOverdue = matches > 8 && performance.now() > deadline;
          if (isOverdue || matcher.end() > matcher.start())
            found.push({ label: 'redacted', start: matcher.start(), end: isOverdue ? text.length : matcher.end() });
          if (isOverdue) break;
        }
      }
    }
    return found;
  }
}

function replace(text: string, ranges: MaskedRange[]): string {
  if (ranges.length === 0) return text;
  const parts: string[] = [];
  let from = 0;
  for (const { label, start, end } of ranges.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (start >= from) parts.push(text.slice(from, start), inBrackets(label));
    from = Math.max(from, end);
  }
  parts.push(text.slice(from));
  return parts.join('');
}

const inBrackets = memoize((label) => `[${label}]`);
