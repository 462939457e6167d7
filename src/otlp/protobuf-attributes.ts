import { Attributes, type AttributeValue, areUnmatched, type EncodedValues, isUnclosed } from '../model/attributes.js';
import { internedKeys, internedText } from './interning.js';
import { ANY, type MessageReader, PAIR } from './protobuf-reader.js';
import { ValueIndex } from './value-index.js';

// The index holds two integers for each value. For a string they are its start and end. Otherwise the second is a code:
/** The first integer is the value itself. */
const SMALL_INTEGER = -1;
/** The first integer is the offset of the value's `AnyValue`. */
const ENCODED = -2;
/** Like `ENCODED`, for a string that starts with a bracket and does not end with the matching one. */
const UNCLOSED = -3;
const ABSENT = -4;

const USUAL_EVENT_BYTES = 1000;

// The tags are read on the hot path, where a constant is quicker than a field.
const { key: KEY, value: VALUE } = PAIR;
const { string: STRING, int: INTEGER } = ANY;

export type AttributeSink = Pick<AttributeTable, 'read' | 'finish'>;

/** Validates attributes and indexes their values, so that a value is decoded only when it is read. */
export class AttributeTable implements EncodedValues {
  /** A second reader, for decoding values later. They were validated on arrival. */
  readonly rereader: MessageReader;
  readonly #index: ValueIndex;
  /** The list being read: the index of its first value, and the start and end of each key. */
  #first = 0;
  readonly #keyRanges: number[] = [];

  /** Validates attributes without keeping them. It is safe to use while another list is being read. */
  readonly checker: AttributeSink = {
    read: (reader) => {
      this.read(reader);
      this.#index.count--;
    },
    finish: () => Attributes.none,
  };

  constructor(rereader: MessageReader, bytes = rereader.bytes.length) {
    this.rereader = rereader;
    this.#index = new ValueIndex(bytes);
  }

  /** Returns a small table for one span's events or links, so that reading them does not grow the request's table. */
  forParts(): AttributeTable {
    return new AttributeTable(this.rereader, USUAL_EVENT_BYTES);
  }

  /** Starts a list, and discards an unfinished one. */
  begin(): void {
    this.#index.count = this.#first;
  }

  /** Adds the `KeyValue` that comes next to the list. */
  read(reader: MessageReader): void {
    const { wire, bytes } = reader;
    reader.budget.element();
    const lengthAt = wire.pos;
    const start = reader.pass();
    const end = wire.pos;

    // This is the fast path. Nearly every attribute is a short key followed by a string or a small integer.
    const keyEnd = start + 2 + (bytes[start + 1] as number);
    if (keyEnd + 4 <= end && bytes[start] === KEY && keyEnd - start < 130 && bytes[keyEnd] === VALUE) {
      wire.pos = keyEnd + 1;
      if (reader.length() + wire.pos === end && wire.pos < end) {
        const type = bytes[wire.pos++];
        if (type === STRING && reader.length() + wire.pos === end) {
          if (wire.pos < end && areUnmatched(bytes[wire.pos], bytes[end - 1]))
            this.#add(start + 2, keyEnd, keyEnd + 1, UNCLOSED);
          else this.#add(start + 2, keyEnd, wire.pos, end);
          wire.pos = end;
          return;
        }
        if (type === INTEGER && end - wire.pos <= 4 && endsVarint(bytes, wire.pos, end)) {
          reader.budget.element(2);
          this.#add(start + 2, keyEnd, wire.uint32(), SMALL_INTEGER);
          return;
        }
      }
    }
    wire.pos = lengthAt;
    this.#readAnyPair(reader);
  }

  finish(): Attributes {
    const first = this.#first;
    if (first === this.#index.count) return Attributes.none;
    this.#first = this.#index.count;
    const { bytes, view } = this.rereader;
    return new Attributes(internedKeys(bytes, view, this.#keyRanges, this.#index.count - first), this, first);
  }

  close(): void {
    this.#index.close();
  }

  at(number: number): AttributeValue {
    const { rereader } = this;
    const first = this.#index.first(number);
    const second = this.#index.second(number);
    if (second >= 0) return internedText(rereader.bytes, rereader.view, first, second);
    if (second === SMALL_INTEGER) return first;
    if (second === ABSENT) return null;
    rereader.seek(first, rereader.bytes.length);
    return rereader.value();
  }

  isUnclosed(number: number): boolean {
    return this.#index.second(number) === UNCLOSED;
  }

  #readAnyPair(reader: MessageReader): void {
    const { wire } = reader;
    reader.budget.element();
    const outerEnd = reader.enter();
    let keyStart = 0;
    let keyEnd = 0;
    let valueAt = 0;
    let kind = ABSENT;
    for (let tag = reader.next(); tag !== 0; tag = reader.next()) {
      if (tag === KEY) {
        keyStart = reader.pass();
        keyEnd = wire.pos;
      } else if (tag === VALUE) {
        valueAt = wire.pos;
        kind = isUnclosed(reader.value()) ? UNCLOSED : ENCODED;
      } else reader.skip(tag);
    }
    reader.leave(outerEnd);
    this.#add(keyStart, keyEnd, valueAt, kind);
  }

  #add(keyStart: number, keyEnd: number, first: number, second: number): void {
    const index = this.#index.count - this.#first;
    this.#index.add(first, second);
    this.#keyRanges[2 * index] = keyStart;
    this.#keyRanges[2 * index + 1] = keyEnd;
  }
}

/** Whether the bytes at `start..end` are exactly one varint. */
function endsVarint(bytes: Buffer, start: number, end: number): boolean {
  let at = start;
  while (at < end && (bytes[at] as number) >= 128) at++;
  return at === end - 1;
}
