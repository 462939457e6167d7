import protobuf from 'protobufjs/minimal.js';
import { exactInteger } from '../lib/exact-json.js';
import type { AttributeValue } from '../model/attributes.js';
import { internedText } from './interning.js';
import { BadItem, type ElementBudget, MAX_VALUE_DEPTH } from './request.js';

// A tag is a field's number and its wire type. A known field with another type is skipped like an unknown one.
export const varint = (field: number) => field << 3;
export const fixed64 = (field: number) => (field << 3) | 1;
export const delimited = (field: number) => (field << 3) | 2;
export const fixed32 = (field: number) => (field << 3) | 5;

const HEX = Buffer.from('0123456789abcdef');

export const PAIR = { key: delimited(1), value: delimited(2) };
const ELEMENT = delimited(1);
export const ANY = {
  string: delimited(1),
  bool: varint(2),
  int: varint(3),
  double: fixed64(4),
  array: delimited(5),
  kvlist: delimited(6),
  bytes: delimited(7),
};

/** Wraps protobufjs's `Reader`, confines it to one message at a time, and reads the OTLP types that all signals share. */
export class MessageReader {
  readonly bytes: Buffer;
  readonly wire: protobuf.Reader;
  readonly budget: ElementBudget;
  readonly view: DataView;

  constructor(bytes: Buffer, budget: ElementBudget) {
    this.bytes = bytes;
    this.wire = protobuf.Reader.create(bytes);
    this.budget = budget;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** The next field's tag, or 0 at the end of the current message. */
  next(): number {
    const { wire } = this;
    if (wire.pos >= wire.len) return 0;
    let tag = this.bytes[wire.pos] as number;
    if (tag < 128) wire.pos++;
    else tag = wire.tag();
    if (tag >>> 3 === 0) throw new RangeError('a field has the number 0');
    return tag;
  }

  skip(tag: number): void {
    this.wire.skipType(tag & 7);
  }

  /** Reads a length. The library's varint reader is too large for V8 to inline, and most lengths fit two bytes. */
  length(): number {
    const { wire, bytes } = this;
    const at = wire.pos;
    if (at + 2 > wire.len) return wire.uint32();
    const low = bytes[at] as number;
    const high = low < 128 ? 0 : (bytes[at + 1] as number);
    if (high >= 128) return wire.uint32();
    wire.pos = at + 1 + (low >> 7);
    return (high << 7) | (low & 127);
  }

  /** Skips a length-delimited value, and returns the offset at which its content starts. */
  pass(): number {
    const { wire } = this;
    const length = this.length();
    if (length > wire.len - wire.pos) throw new RangeError('a field runs past the end of its message');
    wire.pos += length;
    return wire.pos - length;
  }

  /** Confines reading to the nested message that comes next. Pass the result to `leave`. */
  enter(): number {
    const outerEnd = this.wire.len;
    const start = this.pass();
    this.wire.len = this.wire.pos;
    this.wire.pos = start;
    return outerEnd;
  }

  leave(outerEnd: number): void {
    this.wire.len = outerEnd;
  }

  /** Calls `read` inside each occurrence of one message field, then rewinds: fields may come in any order. */
  each(field: number, read: () => void): void {
    const start = this.wire.pos;
    for (let tag = this.next(); tag !== 0; tag = this.next()) {
      if (tag !== field) {
        this.skip(tag);
        continue;
      }
      const outerEnd = this.enter();
      const end = this.wire.len;
      read();
      this.wire.pos = end;
      this.leave(outerEnd);
    }
    this.wire.pos = start;
  }

  text(encoding?: 'base64'): string {
    return this.bytes.toString(encoding, this.pass(), this.wire.pos);
  }

  time(): bigint {
    this.wire.skip(8);
    return this.view.getBigUint64(this.wire.pos - 8, true);
  }

  /** Reads an id as hex. If it equals `likely`, that string is returned, which saves an allocation. */
  id(likely = ''): string {
    const { bytes } = this;
    const start = this.pass();
    const end = this.wire.pos;
    let same = likely.length === 2 * (end - start);
    for (let at = start, digit = 0; same && at < end; at++, digit += 2) {
      const byte = bytes[at] as number;
      same = likely.charCodeAt(digit) === HEX[byte >> 4] && likely.charCodeAt(digit + 1) === HEX[byte & 15];
    }
    return same ? likely : bytes.toString('hex', start, end);
  }

  /** Reads a string that is likely to recur in other spans, such as a name. */
  internedText(): string {
    return internedText(this.bytes, this.view, this.pass(), this.wire.pos);
  }

  /** Moves to a message that was skipped earlier. */
  seek(start: number, end: number): void {
    this.wire.pos = start;
    this.wire.len = end;
  }

  /** Reads the whole of the `AnyValue` that comes next. */
  value(depth = 0): AttributeValue {
    if (depth > MAX_VALUE_DEPTH) throw new BadItem(`a value is nested more than ${MAX_VALUE_DEPTH} deep`);
    this.budget.element();
    const outerEnd = this.enter();
    let value: AttributeValue = null;
    for (let tag = this.next(); tag !== 0; tag = this.next()) value = this.#valueField(tag, depth) ?? value;
    this.leave(outerEnd);
    return value;
  }

  #valueField(tag: number, depth: number): AttributeValue | undefined {
    switch (tag) {
      case ANY.string:
        return this.text();
      case ANY.bool:
        return this.wire.bool();
      case ANY.int:
        return this.#integer();
      case ANY.double:
        return this.wire.double();
      case ANY.bytes:
        return this.text('base64');
      case ANY.array:
        return this.#elements(() => this.value(depth + 1));
      case ANY.kvlist:
        return Object.fromEntries(this.#elements(() => this.#pair(depth + 1)));
      default:
        this.skip(tag);
        return undefined;
    }
  }

  #integer(): number | bigint {
    const { low, high } = this.wire.int64();
    return high === 0 ? low >>> 0 : exactInteger((BigInt(high) << 32n) | BigInt(low >>> 0));
  }

  #elements<Element>(read: () => Element): Element[] {
    const outerEnd = this.enter();
    const elements: Element[] = [];
    for (let tag = this.next(); tag !== 0; tag = this.next()) {
      if (tag === ELEMENT) elements.push(read());
      else this.skip(tag);
    }
    this.leave(outerEnd);
    return elements;
  }

  #pair(depth: number): [string, AttributeValue] {
    this.budget.element();
    const outerEnd = this.enter();
    const pair: [string, AttributeValue] = ['', null];
    for (let tag = this.next(); tag !== 0; tag = this.next()) {
      if (tag === PAIR.key) pair[0] = this.internedText();
      else if (tag === PAIR.value) pair[1] = this.value(depth);
      else this.skip(tag);
    }
    this.leave(outerEnd);
    return pair;
  }
}
