import { randomInt } from 'node:crypto';
import { Attributes, type AttributeValue, areUnmatched, type EncodedValues, isUnclosed } from '../model/attributes.js';
import { internedKeys, internedText } from './interning.js';
import {
  BACKSLASH,
  CLOSE_LIST,
  CLOSE_OBJECT,
  COMMA,
  JsonText,
  NOWHERE,
  OPEN_LIST,
  OPEN_OBJECT,
  phrase,
  QUOTE,
} from './json-text.js';
import type { Budget } from './request.js';
import { ValueNotes } from './value-notes.js';

// A list of attributes as exporters write it, with no spaces.
const LIST = phrase('"attributes":');
const KEY = phrase('{"key":"');
const VALUE = phrase('","value":{');
const TEXT = phrase('{"stringValue":"');

/** The number that stands for a request's first list. No sender can guess it. */
const FIRST_MARK = randomInt(2 ** 47);
const SEPARATOR = Buffer.from(',');

interface Lifted {
  readonly attributes: Attributes;
  /** The place among `#others` of its first value that is not text. */
  readonly firstOther: number;
}

/**
 * Lifts the keys and texts of attributes out of a request before it is parsed. They are nine tenths of its bytes, and
 * making strings and objects of them, for the garbage collector to carry through the wait, costs more than all the scoring.
 * So they are checked and left where they lie, and a text is decoded only if it is asked for.
 *
 * In what remains, such a list is a mark and then its other values. Whatever is written in any other way stays whole,
 * so that `JSON.parse` remains the judge of what is valid.
 */
export class LiftedAttributes implements EncodedValues {
  readonly #text: JsonText;
  /** A text's start and end, the end negative if it has escapes. For any other value, `NOWHERE` and its place in `#others`. */
  readonly #notes: ValueNotes;
  readonly #others: AttributeValue[] = [];
  #otherCount = 0;
  readonly #lists: Lifted[] = [];
  // The starts and ends of the keys and the other values in the list being read.
  readonly #keyRanges: number[] = [];
  readonly #otherRanges: number[] = [];

  constructor(bytes: Buffer) {
    this.#text = new JsonText(bytes);
    this.#notes = new ValueNotes(bytes.length);
  }

  /** Gives what remains. `JSON.parse` makes an object of every bracket before any other limit is met, so `budget` counts those. */
  lift(budget: Budget): Buffer {
    const text = this.#text;
    const { bytes } = text;
    const pieces: Buffer[] = [];
    let kept = 0;
    for (let at = 0; at < bytes.length; at++) {
      const byte = bytes[at];
      if (byte === QUOTE) at = text.endOfString(at + 1);
      // The parser will stop there too.
      if (at === NOWHERE) break;
      if (byte === OPEN_LIST || byte === OPEN_OBJECT) budget.element();
      const end = this.#opensList(at) ? this.#readList(at + 1, budget) : NOWHERE;
      if (end === NOWHERE) continue;
      pieces.push(bytes.subarray(kept, at + 1), Buffer.from(String(FIRST_MARK + this.#lists.length - 1)));
      for (let range = 0; range < this.#otherRanges.length; range += 2)
        pieces.push(SEPARATOR, bytes.subarray(this.#otherRanges[range], this.#otherRanges[range + 1]));
      kept = at = end;
    }
    this.#notes.close();
    return kept === 0 ? bytes : Buffer.concat([...pieces, bytes.subarray(kept)]);
  }

  /** The attributes that a parsed list stands for, if it was lifted. `read` is given each value that is not text. */
  restore(entries: readonly unknown[], read: (value: unknown) => AttributeValue): Attributes | undefined {
    const [mark] = entries;
    const list = typeof mark === 'number' ? this.#lists[mark - FIRST_MARK] : undefined;
    if (list) for (let at = 1; at < entries.length; at++) this.#others[list.firstOther + at - 1] = read(entries[at]);
    return list?.attributes;
  }

  at(number: number): AttributeValue {
    const { bytes, view } = this.#text;
    const start = this.#notes.first(number);
    const end = this.#notes.second(number);
    if (start === NOWHERE) return this.#others[end] ?? null;
    return end > 0 ? internedText(bytes, view, start, end) : JSON.parse(bytes.toString(undefined, start - 1, 1 - end));
  }

  isUnclosed(number: number): boolean {
    const { bytes } = this.#text;
    const start = this.#notes.first(number);
    const last = bytes[Math.abs(this.#notes.second(number)) - 1];
    // A bracket may be written as an escape.
    const mayBe = start === NOWHERE || bytes[start] === BACKSLASH || areUnmatched(bytes[start], last);
    return mayBe && isUnclosed(this.at(number));
  }

  /** Gives the place of the closing bracket. */
  #readList(from: number, budget: Budget): number {
    const { bytes, view } = this.#text;
    const first = this.#notes.count;
    const firstOther = this.#otherCount;
    this.#otherRanges.length = 0;
    let count = 0;
    let at = from - 1;
    do {
      at = this.#readPair(at + 1, count++, budget);
    } while (bytes[at] === COMMA);
    if (bytes[at] !== CLOSE_LIST) return NOWHERE;
    const keys = internedKeys(bytes, view, this.#keyRanges, count);
    this.#lists.push({ attributes: new Attributes(keys, this, first), firstOther });
    return at;
  }

  /** Gives the place after it. */
  #readPair(from: number, index: number, budget: Budget): number {
    const text = this.#text;
    const keyEnd = text.has(KEY, from) ? text.endOfString(from + KEY.length) : NOWHERE;
    if (text.hasEscapes || !text.has(VALUE, keyEnd)) return NOWHERE;
    budget.element();
    this.#keyRanges[2 * index] = from + KEY.length;
    this.#keyRanges[2 * index + 1] = keyEnd;

    const valueAt = keyEnd + VALUE.length - 1;
    const textEnd = text.has(TEXT, valueAt) ? text.endOfString(valueAt + TEXT.length) : NOWHERE;
    let end = textEnd + 2;
    if (textEnd !== NOWHERE && text.bytes[textEnd + 1] === CLOSE_OBJECT) {
      budget.element();
      this.#notes.add(valueAt + TEXT.length, text.hasEscapes ? -textEnd : textEnd);
    } else {
      end = this.#afterValue(valueAt, budget);
      this.#notes.add(NOWHERE, this.#otherCount++);
      this.#otherRanges.push(valueAt, end);
    }
    return text.bytes[end] === CLOSE_OBJECT ? end + 1 : NOWHERE;
  }

  /** Goes by brackets alone. It gives up at a list inside, or lists within lists could have the same bytes read for each. */
  #afterValue(from: number, budget: Budget): number {
    const { bytes } = this.#text;
    for (let at = from, depth = 0; at < bytes.length && !this.#opensList(at); at++) {
      const byte = bytes[at];
      if (byte === QUOTE) at = this.#text.endOfString(at + 1);
      if (at === NOWHERE) break;
      if (byte === OPEN_LIST || byte === OPEN_OBJECT) {
        budget.element();
        depth++;
      } else if ((byte === CLOSE_LIST || byte === CLOSE_OBJECT) && --depth === 0) return at + 1;
    }
    return NOWHERE;
  }

  #opensList(at: number): boolean {
    return this.#text.bytes[at] === OPEN_LIST && this.#text.has(LIST, at - LIST.length);
  }
}
