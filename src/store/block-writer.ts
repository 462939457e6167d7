import { constants, type FileHandle, open } from 'node:fs/promises';
import { codeOf } from '../lib/errors.js';

export const BLOCK_BYTES = 4096;
/** Appends are copied into a staging buffer of this size. A larger append takes several writes. */
const STAGE_BYTES = 4 * 2 ** 20;
const WASM_PAGE_BYTES = 2 ** 16;

/** O_DSYNC saves a separate sync call, but only Linux makes it as durable as one. */
const SYNCS_ON_WRITE = process.platform === 'linux';
const { O_WRONLY, O_CREAT, O_TRUNC, O_DSYNC, O_DIRECT } = constants;
const CREATE = O_WRONLY | O_CREAT | O_TRUNC | (SYNCS_ON_WRITE ? O_DSYNC : 0);

/** Node's type definitions do not declare WebAssembly. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

/** Whether the rest of a file, from `offset`, is only the zeros that pad its last block. */
export function isPadding(file: Buffer, offset: number): boolean {
  const rest = file.subarray(offset);
  return file.length % BLOCK_BYTES === 0 && rest.length < BLOCK_BYTES && rest.every((byte) => byte === 0);
}

/** Direct I/O needs block-aligned memory, which only WebAssembly's is. Returns undefined under `--jitless` or `ulimit -v`. */
function alignedStage(): Buffer | undefined {
  const pages = STAGE_BYTES / WASM_PAGE_BYTES;
  try {
    return Buffer.from(new WebAssembly.Memory({ initial: pages, maximum: pages }).buffer);
  } catch {
    return undefined;
  }
}

/**
 * Appends durably to one new file after another, in whole blocks, with direct I/O where possible. The log is seldom read
 * again, and filling the page cache with it costs several times as much CPU as the rest of a write.
 *
 * The last block is padded with zeros, and is written again with the bytes that follow.
 */
export class BlockWriter {
  #isDirect = SYNCS_ON_WRITE;
  /** Between appends, the staging buffer begins with the bytes of the file's last block. */
  #stage: Buffer | undefined;
  #file: FileHandle | undefined;
  #length = 0;

  async create(path: string): Promise<void> {
    if (!this.#stage) {
      const aligned = this.#isDirect ? alignedStage() : undefined;
      this.#isDirect = aligned !== undefined;
      this.#stage = aligned ?? Buffer.alloc(STAGE_BYTES);
    }
    this.#file = await this.#open(path);
    this.#length = 0;
  }

  /** After a failed append, the caller must `close` the file. */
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
    if (!SYNCS_ON_WRITE) await this.#file?.datasync();
    stage.copyWithin(0, filled - (filled % BLOCK_BYTES), filled);
    this.#length = position + filled;
  }

  /** Frees the space of a failed append. */
  async truncate(): Promise<void> {
    await this.#file?.truncate(this.#length);
  }

  async close(): Promise<void> {
    const file = this.#file;
    this.#file = undefined;
    await file?.close();
  }

  async #write(length: number, position: number): Promise<void> {
    if (!this.#file) throw new Error('no file is open');
    const { bytesWritten } = await this.#file.write(this.#stage as Buffer, 0, length, position).catch((error) => {
      // If the file system refuses a direct write, the sender retries, and the next file does not use direct I/O.
      if (codeOf(error) === 'EINVAL') this.#isDirect = false;
      throw error;
    });
    if (bytesWritten < length) throw new Error('a write was cut short: the disk is full');
  }

  /** Some file systems refuse direct I/O, such as tmpfs before Linux 6.6, which backs a Kubernetes memory volume. */
  async #open(path: string): Promise<FileHandle> {
    try {
      if (this.#isDirect) return await open(path, CREATE | O_DIRECT, 0o600);
    } catch (error) {
      if (codeOf(error) !== 'EINVAL') throw error;
      this.#isDirect = false;
    }
    return open(path, CREATE, 0o600);
  }
}
