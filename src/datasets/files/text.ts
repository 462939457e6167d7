import { closeSync, openSync, readSync } from 'node:fs';
import type { SourceFile } from './syntax.js';

/** Strings of this size are collected in V8's young generation, which keeps memory flat on long files. */
const CHUNK_BYTES = 2 ** 16;

export function* readChunks({ path, onBytes }: SourceFile): Iterable<string> {
  const file = openSync(path, 'r');
  try {
    const decoder = new TextDecoder('utf-8', { fatal: true });
    const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
    for (let length = readSync(file, chunk); length > 0; length = readSync(file, chunk)) {
      onBytes?.(length);
      yield decoder.decode(chunk.subarray(0, length), { stream: true });
    }
    yield decoder.decode();
  } finally {
    closeSync(file);
  }
}

export function* readLines(source: SourceFile): Iterable<string> {
  let rest = '';
  let endedInReturn = false;
  for (const chunk of readChunks(source)) {
    const [first, ...others] = chunk.slice(endedInReturn && chunk[0] === '\n' ? 1 : 0).split(/\r\n|\n|\r/);
    endedInReturn = chunk.endsWith('\r');
    rest += first;
    for (const line of others) {
      yield rest;
      rest = line;
    }
  }
  yield rest;
}

export function readWhole(source: SourceFile): string {
  return [...readChunks(source)].join('');
}
