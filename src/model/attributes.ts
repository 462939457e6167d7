import { isNumber } from '../lib/json.js';
import { type KeyList, perKeyList, sharedKeyList } from './key-lists.js';

/** Bytes are held as base64 text, and an integer beyond 2^53 as a `bigint`, so that no digit is lost. */
export type AttributeValue =
  string | number | bigint | boolean | null | readonly AttributeValue[] | { readonly [key: string]: AttributeValue };

/** The attribute values of one request, still encoded. They are numbered in the order in which they appear. */
export interface EncodedValues {
  at(number: number): AttributeValue;
  isUnclosed(number: number): boolean;
}

/** If a key appears twice, the first wins. */
const indexesOf = perKeyList((keys) => {
  const indexes = new Map<string, number>();
  for (const [index, key] of keys.entries()) if (!indexes.has(key)) indexes.set(key, index);
  return indexes;
});

/**
 * The attributes of a span, event or resource. Most of a span's bytes are prompts that nobody reads,
 * so a value may stay encoded until it is asked for.
 */
export class Attributes {
  static readonly none = new Attributes([], []);

  readonly keys: KeyList;
  readonly #values: readonly AttributeValue[] | EncodedValues;
  readonly #first: number;
  #indexes: ReadonlyMap<string, number> | undefined;

  constructor(keys: KeyList, values: readonly AttributeValue[]);
  /** `keys` must be a shared list. `first` is the number of the first key's value. */
  constructor(keys: KeyList, values: EncodedValues, first: number);
  constructor(keys: KeyList, values: readonly AttributeValue[] | EncodedValues, first?: number) {
    this.keys = first === undefined ? sharedKeyList(keys) : keys;
    this.#values = values;
    this.#first = first ?? 0;
  }

  static from(values: Readonly<Record<string, AttributeValue>>): Attributes {
    return new Attributes(Object.keys(values), Object.values(values));
  }

  at(index: number): AttributeValue {
    return this.#values.at(this.#first + index) ?? null;
  }

  /** Whether a string value opens with a bracket and does not end on one. The string is not decoded. */
  isUnclosed(index: number): boolean {
    const values = this.#values;
    return 'isUnclosed' in values ? values.isUnclosed(this.#first + index) : isUnclosed(values[index]);
  }

  has(key: string): boolean {
    return this.#indexesByKey().has(key);
  }

  /** An attribute with no value counts as absent. */
  get(key: string): AttributeValue | undefined {
    const index = this.#indexesByKey().get(key);
    return index === undefined ? undefined : (this.at(index) ?? undefined);
  }

  /** The value, as text, of the first of these keys that holds non-empty text or a number. */
  text(...keys: readonly string[]): string | undefined {
    return this.firstText(keys);
  }

  firstText(keys: readonly string[]): string | undefined {
    for (const key of keys) {
      const value = this.get(key);
      if (typeof value === 'string' && value !== '') return value;
      if (isNumber(value)) return String(value);
    }
    return undefined;
  }

  map(change: (value: AttributeValue) => AttributeValue): Attributes {
    return new Attributes(
      this.keys,
      this.keys.map((_, index) => change(this.at(index))),
    );
  }

  toJSON(): Record<string, AttributeValue> {
    return Object.fromEntries([...this.#indexesByKey()].map(([key, index]) => [key, this.at(index)]));
  }

  #indexesByKey(): ReadonlyMap<string, number> {
    this.#indexes ??= indexesOf(this.keys);
    return this.#indexes;
  }
}

const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('[]{}');

/** Whether the first character of a text is a bracket that the last does not close. */
export function areUnmatched(first: number | undefined, last: number | undefined): boolean {
  return (first === OPEN_LIST && last !== CLOSE_LIST) || (first === OPEN_OBJECT && last !== CLOSE_OBJECT);
}

export function isUnclosed(value: AttributeValue | undefined): boolean {
  return typeof value === 'string' && areUnmatched(value.charCodeAt(0), value.charCodeAt(value.length - 1));
}
