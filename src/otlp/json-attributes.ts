import { randomInt } from 'node:crypto';
import { Attributes, type AttributeValue, areUnmatched, type EncodedValues, isUnclosed } from '../model/attributes.js';
import { internedKeys, internedText } from './interning.js';
import {
  BACKSLASH,
  CLOSE_LIST,
  CLOSE_OBJECT,
  COMMA,
  JsonText,
  NO_MATCH,
  OPEN_LIST,
  OPEN_OBJECT,
  phrase,
  QUOTE,
} from './json-text.js';
import type { ElementBudget } from './request.js';
import { ValueIndex } from './value-index.js';

// The pieces of an attribute list as exporters write it, with no whitespace.
const LIST = phrase('"attributes":');
const KEY = phrase('{"key":"');
const VALUE = phrase('","value":{');
const TEXT = phrase('{"stringValue":"');

/** The marker for a request's first list. It is random, so that no sender can forge a marker. */
const FIRST_MARKER = randomInt(2 ** 47);
const SEPARATOR = Buffer.from(',');

interface LiftedList {
  readonly attributes: Attributes;
  /** The index in `#others` of the list's first value that is not a string. */
  readonly firstOther: number;
}

/**
 * Cuts attribute keys and string values out of a request before `JSON.parse` sees it. They are nine tenths of its
 * bytes, and as objects they would cost the garbage collector more, while the spans wait, than all the scoring costs.
 * So they are validated and left in the request's bytes, and a string is decoded only when it is read.
 *
 * In the remaining JSON, each list becomes a numeric marker followed by its values that are not strings. A list that is
 * written in any other way is left whole, so `JSON.parse` still decides what is valid.
 */
export class LiftedAttributes implements EncodedValues {
  readonly #text: JsonText;
  /** For a string, its start and end (negated if it has escapes). Otherwise, `NO_MATCH` and an index in `#others`. */
  readonly #index: ValueIndex;
  readonly #others: AttributeValue[] = [];
  #otherCount = 0;
  readonly #lists: LiftedList[] = [];
  // Start and end offsets of the keys, and of the values that are not strings, in the list being read.
  readonly #keyRanges: number[] = [];
  readonly #otherRanges: number[] = [];

  constructor(bytes: Buffer) {
    this.#text = new JsonText(bytes);
    this.#index = new ValueIndex(bytes.length);
  }

  /** Returns the remaining JSON. `budget` counts brackets, because `JSON.parse` makes an object for each with no limit. */
  lift(budget: ElementBudget): Buffer {
    const text = this.#text;
    const { bytes } = text;
    const pieces: Buffer[] = [];
    let kept = 0;
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) at = text.endOfString(at + 1);
      // The string is invalid, and `JSON.parse` will report it.
      if (at === NO_MATCH) break;
      if (byte === OPEN_LIST || byte === OPEN_OBJECT) budget.element();
      const end = this.#opensList(at) ? this.#readList(at + 1, budget) : NO_MATCH;
      if (end === NO_MATCH) continue;
      pieces.push(bytes.subarray(kept, at + 1), Buffer.from(String(FIRST_MARKER + this.#lists.length - 1)));
      for (let range = 0; range < this.#otherRanges.length; range += 2)
        pieces.push(SEPARATOR, bytes.subarray(this.#otherRanges[range], this.#otherRanges[range + 1]));
      kept = at = end;
    }
    this.#index.close();
    return kept === 0 ? bytes : Buffer.concat([...pieces, bytes.subarray(kept)]);
  }

  /** Returns the attributes for a parsed list that starts with a marker. `read` decodes each value that is not a string. */
  restore(entries: readonly unknown[], read: (value: unknown) => AttributeValue): Attributes | undefined {
    const [marker] = entries;
    const list = typeof marker === 'number' ? this.#lists[marker - FIRST_MARKER] : undefined;
    if (list) for (let at = 1; at < entries.length; at++) this.#others[list.firstOther + at - 1] = read(entries[at]);
    return list?.attributes;
  }

  at(number: number): AttributeValue {
    const { bytes, view } = this.#text;
    const start = this.#index.first(number);
    const end = this.#index.second(number);
    if (start === NO_MATCH) return this.#others[end] ?? null;
    return end > 0 ? internedText(bytes, view, start, end) : JSON.parse(bytes.toString(undefined, start - 1, 1 - end));
  }

  isUnclosed(number: number): boolean {
    const { bytes } = this.#text;
    const start = this.#index.first(number);
    const last = bytes[Math.abs(this.#index.second(number)) - 1];
    // A bracket may be written as an escape.
    const mayBe = start === NO_MATCH || bytes[start] === BACKSLASH || areUnmatched(bytes[start], last);
    return mayBe && isUnclosed(this.at(number));
  }

  /** Returns the offset of the list's closing bracket, or `NO_MATCH`. */
  #readList(from: number, budget: ElementBudget): number {
    const { bytes, view } = this.#text;
    const first = this.#index.count;
    const firstOther = this.#otherCount;
    this.#otherRanges.length = 0;
    let count = 0;
    let at = from - 1;
    do {
      at = this.#readPair(at + 1, count++, budget);
    } while (bytes[at] === COMMA);
    if (bytes[at] !== CLOSE_LIST) return NO_MATCH;
    const keys = internedKeys(bytes, view, this.#keyRanges, count);
    this.#lists.push({ attributes: new Attributes(keys, this, first), firstOther });
    return at;
  }

  /** Returns the offset just after the pair, or `NO_MATCH`. */
  #readPair(from: number, index: number, budget: ElementBudget): number {
    const text = this.#text;
    const keyEnd = text.has(KEY, from) ? text.endOfString(from + KEY.length) : NO_MATCH;
    if (text.hasEscapes || !text.has(VALUE, keyEnd)) return NO_MATCH;
    budget.element();
    this.#keyRanges[2 * index] = from + KEY.length;
    this.#keyRanges[2 * index + 1] = keyEnd;

    const valueAt = keyEnd + VALUE.length - 1;
    const textEnd = text.has(TEXT, valueAt) ? text.endOfString(valueAt + TEXT.length) : NO_MATCH;
    let end = textEnd + 2;
    if (textEnd !== NO_MATCH && text.bytes[textEnd + 1] === CLOSE_OBJECT) {
      budget.element();
      this.#index.add(valueAt + TEXT.length, text.hasEscapes ? -textEnd : textEnd);
    } else {
      end = this.#afterValue(valueAt, budget);
      this.#index.add(NO_MATCH, this.#otherCount++);
      this.#otherRanges.push(valueAt, end);
    }
    return text.bytes[end] === CLOSE_OBJECT ? end + 1 : NO_MATCH;
  }

  /** Skips a value by counting brackets. It gives up at a nested attribute list, which would make the scan quadratic. */
  #afterValue(from: number, budget: ElementBudget): number {
    const { bytes } = this.#text;
    for (let at = from, depth = 0; at < bytes.length && !this.#opensList(at); at++) {
      const byte = bytes[at];
      if (byte === QUOTE) at = this.#text.endOfString(at + 1);
      if (at === NO_MATCH) break;
      if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
        budget.element();
        depth++;
      } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === 0) return at + 1;
    }
    return NO_MATCH;
  }

  #opensList(at: number): boolean {
    return this.#text.bytes[at] === OPEN_LIST && this.#text.has(LIST, at - LIST.length);
  }
}
