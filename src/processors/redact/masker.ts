import type { RE2JS } from 're2js';
import { isFields, isNumber, structured } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import { ENTITIES, findPersonalData } from '../../lib/personal-data.js';
import { findApiKeys, isSecretField } from './api-keys.js';
import { rewriteJson } from './json-text.js';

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

/** Undoes the escapes that hide a separator or an "@" in URLs, truncated JSON and Python reprs. Offsets are kept. */
function unescaped(text: string): string {
  return text.replace(/%40|\\u0040|\\(?:[nrt]|u[\da-f]{4})/gi, (found) =>
    found.endsWith('40') ? '@'.padStart(found.length, '.') : ' '.repeat(found.length),
  );
}

/** Replaces personal data and secrets with their kind in brackets, such as `[email]`. Masking never throws. */
export class Masker {
  readonly #kinds: readonly Kind[];
  readonly #patterns: readonly RE2JS[];
  /** A memoized `text`, for short strings that repeat, such as names and keys. */
  readonly name = memoize((name) => this.text(name));
  readonly #isSecret = memoize((name) => this.#kinds.includes('api_key') && isSecretField(name));

  constructor(kinds: readonly Kind[], patterns: readonly RE2JS[]) {
    this.#kinds = kinds;
    this.#patterns = patterns;
  }

  /** Text that holds JSON is masked value by value, so that escapes hide nothing and it stays JSON. */
  text(text: string): string {
    try {
      if (typeof structured(text) === 'string')
        return replace(text, [...this.#findKinds(text), ...this.#findPatterns(text)]);
      const masked = rewriteJson(text, (each, under) =>
        each !== '' && under.some(this.#isSecret) ? '[api_key]' : this.text(each),
      );
      // A user's pattern may span a key and its value.
      return replace(masked, this.#findPatterns(masked));
    } catch {
      return UNCHECKED;
    }
  }

  /** Masks any JSON value, keys included. A number that must be masked becomes text. */
  value<Value>(value: Value, isSecret = false): Value {
    try {
      if (typeof value === 'string' || isNumber(value)) {
        const masked = isSecret && value !== '' ? '[api_key]' : this.text(String(value));
        return masked === String(value) ? value : (masked as Value);
      }
      if (Array.isArray(value)) return value.map((item) => this.value(item, isSecret)) as Value;
      if (!isFields(value)) return value;
      const masked = new Map<string, unknown>();
      for (const [name, each] of Object.entries(value)) {
        const key = this.name(name);
        const uniqueKey = masked.has(key) ? `${key} ${masked.size + 1}` : key;
        masked.set(uniqueKey, this.value(each, isSecret || this.#isSecret(name)));
      }
      return Object.fromEntries(masked) as Value;
    } catch {
      return UNCHECKED as Value;
    }
  }

  field<Value>(name: string, value: Value): Value {
    return this.value(value, this.#isSecret(name));
  }

  #findKinds(original: string): MaskedRange[] {
    const text = unescaped(original);
    return [
      ...(this.#kinds.includes('api_key') ? findApiKeys(text).map((each) => ({ ...each, entity: 'api_key' })) : []),
      ...findPersonalData(text).filter(({ entity }) => this.#kinds.includes(entity)),
    ].map(({ entity, start, text: { length } }) => ({ label: entity, start, end: start + length }));
  }

  #findPatterns(original: string): MaskedRange[] {
    const found: MaskedRange[] = [];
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
  let masked = '';
  let from = 0;
  for (const { label, start, end } of ranges.sort((a, b) => a.start - b.start || b.end - a.end)) {
    if (start >= from) masked += `${text.slice(from, start)}[${label}]`;
    from = Math.max(from, end);
  }
  return masked + text.slice(from);
}
