import { Attributes, type AttributeValue, areUnmatched, type EncodedValues, isUnclosed } from '../model/attributes.js';
import { internedKeys, internedText } from './interning.js';
import { ANY, type MessageReader, PAIR } from './protobuf-reader.js';
import { ValueNotes } from './value-notes.js';

// A value is noted as two numbers. For text they are its start and end. Otherwise the second is one of these.
/** The first is the value. */
const SMALL_INTEGER = -1;
/** The first is where its `AnyValue` is. */
const ENCODED = -2;
/** The same, for text that opens a bracket and does not end on one. */
const UNCLOSED = -3;
const ABSENT = -4;

const USUAL_EVENT_BYTES = 1000;

// The tags are read on the hot path, where a constant is quicker than a field.
const { key: KEY, value: VALUE } = PAIR;
const { string: STRING, int: INTEGER } = ANY;

export type AttributeSink = Pick<AttributeTable, 'read' | 'finish'>;

/** Checks attributes and notes where their values lie, so that each is decoded only if it is asked for. */
export class AttributeTable implements EncodedValues {
  /** For what was checked when it arrived, and is read later. */
  readonly rereader: MessageReader;
  readonly #notes: ValueNotes;
  /** The list being read: the number of its first value, and the start and end of each key. */
  #first = 0;
  readonly #keyRanges: number[] = [];

  /** Checks attributes and keeps nothing, in the middle of a list too. */
  readonly checker: AttributeSink = {
    read: (reader) => {
      this.read(reader);
      this.#notes.count--;
    },
    finish: () => Attributes.none,
  };

  constructor(rereader: MessageReader, bytes = rereader.bytes.length) {
    this.rereader = rereader;
    this.#notes = new ValueNotes(bytes);
  }

  /** A table for the attributes of one span's events or links, which lasts no longer than they do. */
  forParts(): AttributeTable {
    return new AttributeTable(this.rereader, USUAL_EVENT_BYTES);
  }

  /** Starts a list. What was read of an unfinished one is forgotten. */
  begin(): void {
    this.#notes.count = this.#first;
  }

  /** Adds the `KeyValue` that comes next to the list. */
  read(reader: MessageReader): void {
    const { wire, bytes } = reader;
    reader.budget.element();
    const lengthAt = wire.pos;
    const start = reader.pass();
    const end = wire.pos;

    // The hot path. Nearly every attribute is a short key and then text or a count.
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
    if (first === this.#notes.count) return Attributes.none;
    this.#first = this.#notes.count;
    const { bytes, view } = this.rereader;
    return new Attributes(internedKeys(bytes, view, this.#keyRanges, this.#notes.count - first), this, first);
  }

  close(): void {
    this.#notes.close();
  }

  at(number: number): AttributeValue {
    const { rereader } = this;
    const first = this.#notes.first(number);
    const second = this.#notes.second(number);
    if (second >= 0) return internedText(rereader.bytes, rereader.view, first, second);
    if (second === SMALL_INTEGER) return first;
    if (second === ABSENT) return null;
    rereader.seek(first, rereader.bytes.length);
    return rereader.value();
  }

  isUnclosed(number: number): boolean {
    return this.#notes.second(number) === UNCLOSED;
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
    const index = this.#notes.count - this.#first;
    this.#notes.add(first, second);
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
