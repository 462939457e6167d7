import { type FileHandle, mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { ExportBatch } from '../component/exporter.js';
import { dig } from '../lib/json.js';
import { syncDirectory } from '../store/files.js';

/** The file and offset at which the next record belongs. */
interface Bookmark {
  readonly path: string;
  readonly offset: number;
}

const NEWLINE = Buffer.from('\n');

/**
 * Appends a batch so that each line is written once, even if the process dies before the delivery is committed. After
 * such a crash the same lines come again, and the bytes that are already at the bookmark are skipped. Nothing is ever
 * truncated. If someone else has rotated or written to the file, the bookmark moves to its end.
 */
export async function appendOnce(
  path: string,
  { lines, bookmark, saveBookmark }: Pick<ExportBatch, 'lines' | 'bookmark' | 'saveBookmark'>,
): Promise<Bookmark | undefined> {
  const offset = dig(bookmark, 'path') === path ? Number(dig(bookmark, 'offset')) : undefined;
  // The file is reopened for each batch, so that log rotation needs no signal.
  const file = await open(path, 'a+').catch(async () => {
    await mkdir(dirname(path), { recursive: true });
    return open(path, 'a+');
  });
  try {
    const stats = await file.stat();
    if (!stats.isFile()) {
      await file.appendFile(lines);
      return undefined;
    }

    let start = offset ?? stats.size;
    let written = offset === undefined ? undefined : await alreadyWritten(file, offset, stats.size, lines);
    if (written === undefined) {
      const endsMidLine = stats.size > 0 && !(await readAt(file, stats.size - 1, 1)).equals(NEWLINE);
      if (endsMidLine) await file.appendFile(NEWLINE);
      start = stats.size + Number(endsMidLine);
      written = 0;
      await syncDirectory(dirname(path));
      await saveBookmark({ path, offset: start } satisfies Bookmark);
    }
    await file.appendFile(lines.subarray(written));
    await file.datasync();
    return { path, offset: start + lines.length };
  } finally {
    await file.close();
  }
}

/** Returns how many bytes of `lines` are already at `offset`. Undefined if other bytes are there or the file has shrunk. */
async function alreadyWritten(
  file: FileHandle,
  offset: number,
  size: number,
  lines: Buffer,
): Promise<number | undefined> {
  if (size < offset) return undefined;
  const length = Math.min(size - offset, lines.length);
  return length === 0 || (await readAt(file, offset, length)).equals(lines.subarray(0, length)) ? length : undefined;
}

async function readAt(file: FileHandle, position: number, length: number): Promise<Buffer> {
  const { buffer, bytesRead } = await file.read(Buffer.allocUnsafe(length), 0, length, position);
  return buffer.subarray(0, bytesRead);
}
