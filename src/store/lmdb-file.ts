import { closeSync, fstatSync, openSync, readSync } from 'node:fs';
import { endianness } from 'node:os';

// LMDB maps its file and trusts it, so a page that is missing or malformed kills the process with a signal. This reads
// the file with plain reads first. The offsets are those of LMDB's data version 2 on a 64-bit little-endian machine.

const IS_KNOWN_LAYOUT = endianness() === 'LE' && process.arch.endsWith('64');
const MAGIC = 0xbeefc0de;
const DATA_VERSION = 2;
const META_BYTES = 168;
const PAGE_HEADER_BYTES = 24;
const NODE_HEADER_BYTES = 8;
const [BRANCH, LEAF, OVERFLOW, META] = [1, 2, 4, 8];
const PAGE_TYPES = 0x6f;
/** A node with this flag holds the number of the overflow page where its value starts. */
const BIG_VALUE = 1;
const OVERFLOW_REFERENCE_BYTES = 24;
const KEY_ORDER_FLAGS = 0x7e;
const INTEGER_KEYS = 8;
/** These flags of the environment change how LMDB reads the file: a fixed address, overlapping syncs and encryption. */
const UNUSED_FEATURES = 0x3001;
const MAX_MAP_BYTES = 2 ** 44;

interface Tree {
  readonly flags: number;
  readonly depth: number;
  readonly entries: number;
  readonly root: number;
}

/** One of the two meta pages, which commits write in turn. */
interface Meta {
  readonly pageSize: number;
  readonly mapSize: number;
  readonly freePages: Tree;
  readonly values: Tree;
  readonly lastPage: number;
  readonly commit: number;
}

class Damaged extends Error {}

const numberAt = (bytes: Buffer, at: number) => bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;

/** Says how an LMDB file is damaged, in words that follow its name. It checks the structure, and reads no large value. */
export function damageOfLmdbFile(path: string): string | undefined {
  if (!IS_KNOWN_LAYOUT) return undefined;
  const descriptor = openSync(path, 'r');
  try {
    new LmdbFile(descriptor).check();
    return undefined;
  } catch (error) {
    if (error instanceof Damaged) return error.message;
    throw error;
  } finally {
    closeSync(descriptor);
  }
}

class LmdbFile {
  readonly #descriptor: number;
  readonly #size: number;

  constructor(descriptor: number) {
    this.#descriptor = descriptor;
    this.#size = fstatSync(descriptor).size;
  }

  check(): void {
    const first = this.#metaAt(0);
    const second = this.#metaAt(first.pageSize);
    this.#need(2 * first.pageSize);
    const [latest, earlier] = first.commit >= second.commit ? [first, second] : [second, first];
    // In a new file, and in a compacted copy, one meta page has not been written by any commit.
    const isUnwritten = ({ lastPage }: Meta) => lastPage === 1;
    const isOrdered =
      isUnwritten(earlier) || (!isUnwritten(latest) && first.commit % 2 === 0 && latest.commit - earlier.commit === 1);
    if (!isOrdered || first.pageSize !== second.pageSize) throw new Damaged('has meta pages that disagree');
    // A file can rightly end before its last page, if the pages after its end are free. So only pages in use must exist.
    for (const tree of [latest.values, latest.freePages])
      if ((tree.depth === 0 ? 0 : this.#entriesUnder(tree.root, tree.depth, latest)) !== tree.entries)
        throw new Damaged('has more or fewer records than its meta page says');
    // If the wrong meta page looked like the latest, the last commit would be undone in silence.
    if (this.#writerOfRoot(earlier) === earlier.commit && this.#writerOfRoot(latest) < earlier.commit)
      throw new Damaged('has meta pages that disagree');
  }

  #metaAt(position: number): Meta {
    const page = this.#read(position, META_BYTES);
    const treeAt = (at: number): Tree => ({
      flags: page.readUInt16LE(at + 4),
      depth: page.readUInt16LE(at + 6),
      entries: numberAt(page, at + 32),
      root: numberAt(page, at + 40),
    });
    const [pageSize, mapSize, lastPage] = [page.readUInt32LE(48), numberAt(page, 40), numberAt(page, 144)];
    const [freePages, values] = [treeAt(48), treeAt(96)];
    const hasRootIfDeep = ({ depth }: Tree, at: number) => depth > 0 === (page.readBigInt64LE(at + 40) !== -1n);
    const isValid =
      (page.readUInt16LE(18) & PAGE_TYPES) === META &&
      page.readUInt32LE(24) === MAGIC &&
      page.readUInt16LE(28) === DATA_VERSION &&
      pageSize >= 512 &&
      pageSize <= 65_536 &&
      Number.isInteger(Math.log2(pageSize)) &&
      lastPage >= 1 &&
      lastPage * pageSize <= mapSize &&
      mapSize <= MAX_MAP_BYTES &&
      (freePages.flags & (KEY_ORDER_FLAGS | UNUSED_FEATURES)) === INTEGER_KEYS &&
      (values.flags & KEY_ORDER_FLAGS) === 0 &&
      hasRootIfDeep(freePages, 48) &&
      hasRootIfDeep(values, 96);
    if (!isValid) throw new Damaged('has a damaged meta page');
    return { pageSize, mapSize, freePages, values, lastPage, commit: numberAt(page, 152) };
  }

  /** Checks a page and all below it, and returns how many records they hold. */
  #entriesUnder(number: number, depth: number, meta: Meta): number {
    const page = this.#page(number, depth > 1 ? BRANCH : LEAF, meta.pageSize, meta);
    const check = (isValid: boolean) => {
      if (!isValid) throw new Damaged(`has a damaged page (number ${number})`);
    };
    const [lower, upper] = [page.readUInt16LE(20), page.readUInt16LE(22)];
    check(lower > 0 && lower % 2 === 0 && lower <= upper && PAGE_HEADER_BYTES + upper <= page.length);
    let entries = 0;
    for (let pointer = 0; pointer < lower; pointer += 2) {
      const node = PAGE_HEADER_BYTES + page.readUInt16LE(PAGE_HEADER_BYTES + pointer);
      check(node >= PAGE_HEADER_BYTES + upper && node + NODE_HEADER_BYTES <= page.length);
      const [size, flags] = [page.readUInt32LE(node), page.readUInt16LE(node + 4)];
      const value = node + NODE_HEADER_BYTES + page.readUInt16LE(node + 6);
      if (depth > 1) {
        check(value <= page.length);
        // In a branch, a node's size and flags together are the number of its child.
        entries += this.#entriesUnder(size + flags * 2 ** 32, depth - 1, meta);
        continue;
      }
      entries++;
      check(flags <= BIG_VALUE && value + (flags === BIG_VALUE ? OVERFLOW_REFERENCE_BYTES : size) <= page.length);
      if (flags !== BIG_VALUE) continue;
      const start = numberAt(page, value);
      const pages = this.#page(start, OVERFLOW, PAGE_HEADER_BYTES, meta).readUInt32LE(20);
      check(PAGE_HEADER_BYTES + size <= pages * meta.pageSize && start + pages - 1 <= meta.lastPage);
      this.#need(start * meta.pageSize + PAGE_HEADER_BYTES + size);
    }
    return entries;
  }

  #page(number: number, type: number, length: number, { pageSize, lastPage, commit }: Meta): Buffer {
    if (number > lastPage) throw new Damaged('refers to a page that it does not have');
    const page = this.#read(number * pageSize, length);
    if (numberAt(page, 0) !== number || numberAt(page, 8) > commit || (page.readUInt16LE(18) & PAGE_TYPES) !== type)
      throw new Damaged(`has a damaged page (number ${number})`);
    return page;
  }

  /** The number of the commit that last wrote the root page of the values. */
  #writerOfRoot({ values: { root }, pageSize }: Meta): number {
    const isStored = (root + 1) * pageSize <= this.#size;
    return isStored ? numberAt(this.#read(root * pageSize, PAGE_HEADER_BYTES), 8) : Number.NaN;
  }

  #read(position: number, length: number): Buffer {
    this.#need(position + length);
    const bytes = Buffer.allocUnsafe(length);
    readSync(this.#descriptor, bytes, 0, length, position);
    return bytes;
  }

  #need(bytes: number): void {
    if (bytes > this.#size) throw new Damaged(`is cut short: it has ${this.#size} bytes, and needs at least ${bytes}`);
  }
}
