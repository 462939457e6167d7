import { hash } from 'node:crypto';

// Text is stored as a tree of pieces, each under the hash of its content. Pieces end where their content says, and not
// at fixed offsets, so two texts share every piece except those around a difference, wherever that difference is.

/** By id. A piece is `TEXT` and some text, or `LIST` and the ids of its parts. This form is stored. */
export type Pieces = Map<string, string>;

const TEXT = 't';
const LIST = 'l';
const ID_LENGTH = 16;
const MIN_TEXT = 128;
const MAX_TEXT = 4096;
/** A text piece ends where this many bits of the rolling hash are zero, which is once in 256 characters. */
const BOUNDARY_BITS = 8;
const MAX_PARTS = 32;
/** A list ends at one id in this many. */
const USUAL_PARTS = 4;

/** A fixed random number for each byte, from which the rolling hash is made. */
const GEAR = Int32Array.from({ length: 256 }, (_, byte) => hash('sha256', String(byte), 'buffer').readInt32LE());

/** Adds the concatenation of one or more texts to `pieces`, and returns its id. No piece spans two of the texts. */
export function addText(pieces: Pieces, texts: readonly string[]): string {
  const add = (piece: string) => {
    const id = hash('sha256', piece, 'base64url').slice(0, ID_LENGTH);
    pieces.set(id, piece);
    return id;
  };
  let ids: string[] = [];
  for (const text of texts) {
    for (let start = 0, end = 0; start < text.length; start = end) {
      end = endOfPiece(text, start);
      ids.push(add(TEXT + text.slice(start, end)));
    }
  }
  while (ids.length > 1) ids = inLists(ids).map((parts) => add(LIST + parts.join('')));
  return ids[0] ?? add(TEXT);
}

function endOfPiece(text: string, start: number): number {
  if (text.length - start <= 2 * MIN_TEXT) return text.length;
  const limit = Math.min(text.length, start + MAX_TEXT);
  let end = start;
  for (let rolling = 0; end < limit; ) {
    const code = text.charCodeAt(end++);
    rolling = ((rolling << 1) + (GEAR[(code ^ (code >> 8)) & 255] as number)) | 0;
    if (end - start >= MIN_TEXT && rolling >>> (32 - BOUNDARY_BITS) === 0) break;
  }
  // Half of a surrogate pair cannot be stored as UTF-8.
  return (text.codePointAt(end - 1) ?? 0) > 0xffff ? end + 1 : end;
}

function inLists(ids: readonly string[]): string[][] {
  const lists: string[][] = [];
  let parts: string[] = [];
  for (const id of ids) {
    parts.push(id);
    if (parts.length < MAX_PARTS && (parts.length < 2 || id.charCodeAt(0) % USUAL_PARTS !== 0)) continue;
    lists.push(parts);
    parts = [];
  }
  return parts.length > 0 ? [...lists, parts] : lists;
}

export function partsOf(piece: string): string[] {
  const count = piece.startsWith(LIST) ? (piece.length - 1) / ID_LENGTH : 0;
  return Array.from({ length: count }, (_, at) => piece.slice(1 + at * ID_LENGTH, 1 + (at + 1) * ID_LENGTH));
}

/**
 * Returns those of `pieces` that are under `roots` and not yet held. Whoever holds a list holds its parts too, so
 * `areHeld` is asked about little more than what is new.
 */
export async function newPieces(
  pieces: Pieces,
  roots: readonly string[],
  areHeld: (ids: readonly string[]) => readonly boolean[] | Promise<readonly boolean[]>,
): Promise<Pieces> {
  const found: Pieces = new Map();
  for (let level = roots; level.length > 0; ) {
    const ids = [...new Set(level)].filter((id) => pieces.has(id) && !found.has(id));
    const held = await areHeld(ids);
    const fresh = ids.filter((_, at) => !held[at]);
    for (const id of fresh) found.set(id, pieces.get(id) as string);
    level = fresh.flatMap((id) => partsOf(pieces.get(id) as string));
  }
  return found;
}

/** Yields a text's pieces from last to first. For a piece that has been lost, it yields undefined. */
function* backwards(pieces: Pieces, root: string): Iterable<string | undefined> {
  const stack = [root];
  for (let id = stack.pop(); id !== undefined; id = stack.pop()) {
    const piece = pieces.get(id);
    if (piece?.startsWith(LIST)) stack.push(...partsOf(piece));
    else yield piece?.slice(TEXT.length);
  }
}

/** Returns undefined if any of the text has been lost. */
export function readText(pieces: Pieces, root: string): string | undefined {
  const parts = [...backwards(pieces, root)];
  return parts.includes(undefined) ? undefined : parts.reverse().join('');
}

/** For texts that were each added with a line break at the start: yields them from the last, until one has been lost. */
export function* readLinesBackwards(pieces: Pieces, root: string): Iterable<string> {
  let line = '';
  for (const part of backwards(pieces, root)) {
    if (part === undefined) return;
    line = part + line;
    if (!part.startsWith('\n')) continue;
    yield line;
    line = '';
  }
}
