import { type KeyList, mix, sharedKeyList } from '../model/key-lists.js';

// The same keys, names, models and roles recur in span after span. Looking one up is much cheaper than decoding it.

const MAX_TEXT_BYTES = 64;
const SLOTS = 4096;
const SLOT_WORDS = 1 + MAX_TEXT_BYTES / 4;
/** A direct-mapped cache: a new string overwrites the one in its slot. `slotWords` holds each slot's bytes. */
const texts: string[] = new Array(SLOTS).fill('');
const slotWords = new Int32Array(SLOTS * SLOT_WORDS);

/** Returns the UTF-8 string at `start..end`, from the cache if it is there. */
export function internedText(bytes: Buffer, view: DataView, start: number, end: number): string {
  const length = end - start;
  if (length > MAX_TEXT_BYTES || end < 4) return bytes.toString(undefined, start, end);
  if (length === 0) return '';
  const last = length < 4 ? view.getInt32(end - 4) << (32 - 8 * length) : view.getInt32(end - 4);
  const ends = length < 4 ? last : mix(view.getInt32(start), last);
  const slot = mix(ends, (length << 8) | (bytes[start + (length >> 1)] as number)) >>> 20;

  // One pass both compares and overwrites the slot's words: the length, the last four bytes, then the rest in fours.
  let word = slot * SLOT_WORDS;
  let differences = replaceWord(word++, length) | replaceWord(word++, last);
  for (let at = start; at < end - 4; at += 4) differences |= replaceWord(word++, view.getInt32(at, true));
  if (differences !== 0) texts[slot] = bytes.toString(undefined, start, end);
  return texts[slot] as string;
}

function replaceWord(word: number, value: number): number {
  const difference = (slotWords[word] as number) ^ value;
  slotWords[word] = value;
  return difference;
}

interface CachedKeyList {
  readonly keys: KeyList;
  /** For each key: its length, then its bytes as 32-bit words. Its last word is its last four bytes, and may overlap. */
  readonly words: Int32Array;
}

/** The cache of key lists is cleared when it holds more 32-bit words than this. */
const MAX_CACHED_WORDS = 1_000_000;
const lists = new Map<number, CachedKeyList>();
let size = 0;

/** Returns the shared list of `count` keys, where key `i` is `bytes[ranges[2i]..ranges[2i + 1]]`. */
export function internedKeys(bytes: Buffer, view: DataView, ranges: readonly number[], count: number): KeyList {
  let hash = count;
  for (let key = 0; key < 2 * count; key += 2) {
    const end = ranges[key + 1] as number;
    const length = end - (ranges[key] as number);
    hash = mix(hash, length < 4 ? length : view.getInt32(end - 4, true) + length);
  }
  const known = lists.get(hash);
  if (known?.keys.length === count && matchesWords(known.words, view, ranges, count)) return known.keys;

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
  if (words.length > MAX_CACHED_WORDS / 10) return shared;
  if (size > MAX_CACHED_WORDS) {
    lists.clear();
    size = 0;
  }
  size += words.length + 50;
  lists.set(hash, { keys: shared, words: new Int32Array(words) });
  return shared;
}

function matchesWords(words: Int32Array, view: DataView, ranges: readonly number[], count: number): boolean {
  let word = 0;
  for (let key = 0; key < 2 * count; key += 2) {
    const start = ranges[key] as number;
    const end = ranges[key + 1] as number;
    if (words[word++] !== end - start) return false;
    for (let at = start; at < end - 4; at += 4) if (words[word++] !== view.getInt32(at, true)) return false;
    if (start < end && words[word++] !== view.getInt32(end - 4, true)) return false;
  }
  return true;
}
