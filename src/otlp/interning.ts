import { type KeyList, mix, sharedKeyList } from '../model/key-lists.js';

// The same keys, names, models and roles come with span after span. Finding one is much cheaper than decoding it.

const LONGEST_TEXT = 64;
const SLOTS = 4096;
const SLOT_WORDS = 1 + LONGEST_TEXT / 4;
/** Fixed in size: a new text takes the place of the one that was there. */
const texts: string[] = new Array(SLOTS).fill('');
const spellings = new Int32Array(SLOTS * SLOT_WORDS);

/** The UTF-8 text at `start..end`. */
export function internedText(bytes: Buffer, view: DataView, start: number, end: number): string {
  const length = end - start;
  checkHeld(bytes, end);
  if (length > LONGEST_TEXT || end < 4) return bytes.toString(undefined, start, end);
  if (length === 0) return '';
  const last = length < 4 ? view.getInt32(end - 4) << (32 - 8 * length) : view.getInt32(end - 4);
  const ends = length < 4 ? last : mix(view.getInt32(start), last);
  const slot = mix(ends, (length << 8) | (bytes[start + (length >> 1)] as number)) >>> 20;

  // The slot is given this spelling as it is compared: the length, the last four bytes, then the others four at a time.
  let word = slot * SLOT_WORDS;
  let differences = respell(word++, length) | respell(word++, last);
  for (let at = start; at < end - 4; at += 4) differences |= respell(word++, view.getInt32(at, true));
  if (differences !== 0) texts[slot] = bytes.toString(undefined, start, end);
  return texts[slot] as string;
}

/** A request that has been freed has no bytes, and would read as empty. */
export function checkHeld(bytes: Buffer, end: number): void {
  if (end > bytes.length) throw new RangeError('a value was read after its request was freed');
}

function respell(word: number, value: number): number {
  const difference = (spellings[word] as number) ^ value;
  spellings[word] = value;
  return difference;
}

interface SpeltList {
  readonly keys: KeyList;
  /** For each key its length, then its bytes four at a time. The last word is its last four, and may overlap. */
  readonly spelling: Int32Array;
}

/** In words of spelling. The table starts afresh when it is full. */
const CAPACITY = 1_000_000;
const lists = new Map<number, SpeltList>();
let size = 0;

/** The shared list of `count` keys, of which key `i` is `bytes[ranges[2i]..ranges[2i + 1]]`. */
export function internedKeys(bytes: Buffer, view: DataView, ranges: readonly number[], count: number): KeyList {
  let hash = count;
  for (let key = 0; key < 2 * count; key += 2) {
    const end = ranges[key + 1] as number;
    const length = end - (ranges[key] as number);
    hash = mix(hash, length < 4 ? length : view.getInt32(end - 4, true) + length);
  }
  const known = lists.get(hash);
  if (known?.keys.length === count && isSpelt(known.spelling, view, ranges, count)) return known.keys;

  const keys: string[] = [];
  const words: number[] = [];
  for (let key = 0; key < 2 * count; key += 2) {
    const start = ranges[key] as number;
    const end = ranges[key + 1] as number;
    keys.push(internedText(bytes, view, start, end));
    words.push(end - start);
    for (let at = start; at < end; at += 4) words.push(view.getInt32(Math.min(at, end - 4), true));
  }
  const shared = sharedKeyList(keys);
  if (words.length > CAPACITY / 10) return shared;
  if (size > CAPACITY) {
    lists.clear();
    size = 0;
  }
  size += words.length + 50;
  lists.set(hash, { keys: shared, spelling: new Int32Array(words) });
  return shared;
}

function isSpelt(spelling: Int32Array, view: DataView, ranges: readonly number[], count: number): boolean {
  let word = 0;
  for (let key = 0; key < 2 * count; key += 2) {
    const start = ranges[key] as number;
    const end = ranges[key + 1] as number;
    if (spelling[word++] !== end - start) return false;
    for (let at = start; at < end - 4; at += 4) if (spelling[word++] !== view.getInt32(at, true)) return false;
    if (start < end && spelling[word++] !== view.getInt32(end - 4, true)) return false;
  }
  return true;
}
