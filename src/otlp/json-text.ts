// Scans JSON as bytes, without building values.

export const [QUOTE, BACKSLASH, COMMA, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,[]{}');
/** Returned in place of an offset when the bytes are not what was expected. */
export const NO_MATCH = -1;

/** Returns a table, indexed by byte, that holds 1 for each of these characters. */
const among = (characters: string) =>
  Uint8Array.from({ length: 256 }, (_, byte) => Number(characters.includes(String.fromCharCode(byte))));
const SHORT_ESCAPES = among('"\\/bfnrt');
const HEX_DIGITS = among('0123456789abcdefABCDEF');
const UNICODE_ESCAPE = 'u'.charCodeAt(0);

// The scan tests four bytes at a time, as one 32-bit word.
const EACH_BYTE = 0x01010101;
const TOP_BITS = 0x80808080;
/** Sets the top bit of the first byte that is less than `limit`, and perhaps those of later ones. */
const flagBelow = (word: number, limit: number) => (word - limit * EACH_BYTE) & ~word & TOP_BITS;
const flagEqual = (word: number, byte: number) => flagBelow(word ^ (byte * EACH_BYTE), 1);

/** A fixed text of four bytes or more, as 32-bit words. The last word may overlap the one before. */
interface Phrase {
  readonly length: number;
  readonly words: Int32Array;
}

export function phrase(text: string): Phrase {
  const bytes = Buffer.from(text);
  const wordAt = (_: unknown, index: number) => bytes.readInt32LE(Math.min(4 * index, bytes.length - 4));
  return { length: bytes.length, words: Int32Array.from({ length: Math.ceil(bytes.length / 4) }, wordAt) };
}

export class JsonText {
  readonly bytes: Buffer;
  readonly view: DataView;
  /** Whether the string that `endOfString` last scanned has an escape. */
  hasEscapes = false;

  constructor(bytes: Buffer) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  has({ length, words }: Phrase, at: number): boolean {
    if (at < 0 || at + length > this.bytes.length) return false;
    for (let index = 0; index < words.length; index++)
      if (this.view.getInt32(at + Math.min(4 * index, length - 4), true) !== words[index]) return false;
    return true;
  }

  /** Returns the offset of the quote that closes the string at `from`, or `NO_MATCH` if the string is not valid JSON. */
  endOfString(from: number): number {
    const { bytes } = this;
    this.hasEscapes = false;
    for (let at = this.#afterPlain(from); ; at = this.#afterPlain(at)) {
      const byte = bytes[at];
      if (byte === QUOTE) return at;
      if (byte === undefined || byte < 0x20) return NO_MATCH;
      if (byte === BACKSLASH) {
        if (!this.#isEscape(++at)) return NO_MATCH;
        this.hasEscapes = true;
      }
      at++;
    }
  }

  #isEscape(at: number): boolean {
    const { bytes } = this;
    if (bytes[at] !== UNICODE_ESCAPE) return SHORT_ESCAPES[bytes[at] ?? 0] === 1;
    for (let digit = at + 1; digit <= at + 4; digit++) if (HEX_DIGITS[bytes[digit] ?? 0] === 0) return false;
    return true;
  }

  /** Returns the offset of the next quote, backslash or control character. It stops early if under four bytes are left. */
  #afterPlain(from: number): number {
    const { view } = this;
    const lastWord = this.bytes.length - 4;
    let at = from;
    for (; at <= lastWord; at += 4) {
      const word = view.getInt32(at, true);
      const flags = flagEqual(word, 0x22) | flagEqual(word, 0x5c) | flagBelow(word, 0x20);
      if (flags !== 0) return at + ((31 - Math.clz32(flags & -flags)) >> 3);
    }
    return at;
  }
}
