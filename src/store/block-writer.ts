import { constants, type FileHandle, open } from 'node:fs/promises';
import { codeOf } from '../lib/errors.js';

const BLOCK_BYTES = 4096;
/** More than this goes in several writes. */
const STAGE_BYTES = 4 * 2 ** 20;
const WASM_PAGE_BYTES = 2 ** 16;

/** One call in place of two. Only on Linux does the flag promise all that a sync does. */
const SYNCS_ON_WRITE = process.platform === 'linux';
const { O_WRONLY, O_CREAT, O_TRUNC, O_DSYNC, O_DIRECT } = constants;
const CREATE = O_WRONLY | O_CREAT | O_TRUNC | (SYNCS_ON_WRITE ? O_DSYNC : 0);

/** The types of Node leave it out, and `--jitless` turns it off. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

/** Whether the rest of a file, from `offset`, is only what filled its last block. */
export function isPadding(file: Buffer, offset: number): boolean {
  const rest = file.subarray(offset);
  return file.length % BLOCK_BYTES === 0 && rest.length < BLOCK_BYTES && rest.every((byte) => byte === 0);
}

/** A direct write needs memory that begins at a block, and only WebAssembly's is sure to. It may not be on offer. */
function alignedStage(): Buffer | undefined {
  const pages = STAGE_BYTES / WASM_PAGE_BYTES;
  try {
    return Buffer.from(new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer);
  } catch {
    return undefined;
  }
}

/**
 * Appends durably to one new file after another, in whole blocks. That lets the bytes go past the page cache where the
 * file system allows it: filling the cache with what is seldom read again costs several times the rest of a write.
 *
 * The last block is filled with zeros, and is written again with what follows, as the cache would write it.
 */
export class BlockWriter {
  #isDirect = SYNCS_ON_WRITE;
  /** Begins with the bytes of the file's last block. */
  #stage: Buffer | undefined;
  #open: { readonly path: string; file: FileHandle } | undefined;
  #length = 0;

  async create(path: string): Promise<void> {
    if (!this.#stage) {
      const aligned = this.#isDirect ? alignedStage() : undefined;
      this.#isDirect = aligned !== undefined;
      this.#stage = aligned ?? Buffer.alloc(STAGE_BYTES);
    }
    const file = await this.#tryDirect(
      () => open(path, CREATE | O_DIRECT, 0o600),
      () => open(path, CREATE, 0o600),
    );
    this.#open = { path, file };
    this.#length = 0;
  }

  /** After a failure the file takes no more: `close` it. */
  async append(pieces: readonly Buffer[]): Promise<void> {
    const stage = this.#stage as Buffer;
    let filled = this.#length % BLOCK_BYTES;
    let position = this.#length - filled;
    for (const piece of pieces) {
      for (let copied = 0; copied < piece.length; ) {
        if (filled === STAGE_BYTES) {
          await this.#write(filled, position);
          position += filled;
          filled = 0;
        }
        const count = piece.copy(stage, filled, copied);
        copied += count;
        filled += count;
      }
    }
    const blocks = Math.ceil(filled / BLOCK_BYTES) * BLOCK_BYTES;
    stage.fill(0, filled, blocks);
    await this.#write(blocks, position);
    if (!SYNCS_ON_WRITE) await this.#open?.file.datasync();
    stage.copyWithin(0, filled - (filled % BLOCK_BYTES), filled);
    this.#length = position + filled;
  }

  /** Gives back the space of a failed append. */
  async truncate(): Promise<void> {
    await this.#open?.file.truncate(this.#length);
  }

  async close(): Promise<void> {
    const file = this.#open?.file;
    this.#open = undefined;
    await file?.close();
  }

  async #write(length: number, position: number): Promise<void> {
    const current = this.#open;
    if (!current) throw new Error('no file is open');
    const write = () => current.file.write(this.#stage as Buffer, 0, length, position);
    const wasDirect = this.#isDirect;
    const { bytesWritten } = await this.#tryDirect(write, async () => {
      if (wasDirect) {
        await current.file.close();
        current.file = await open(current.path, O_WRONLY | O_DSYNC);
      }
      return write();
    });
    if (bytesWritten < length) throw new Error('a write was cut short: the disk is full');
  }

  /** A file system may refuse the flag, or only a write with it. Either way it is not asked again. */
  async #tryDirect<Result>(direct: () => Promise<Result>, cached: () => Promise<Result>): Promise<Result> {
    try {
      if (this.#isDirect) return await direct();
    } catch (error) {
      if (codeOf(error) !== 'EINVAL') throw error;
      this.#isDirect = false;
    }
    return cached();
  }
}
