import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Holds the files that the docs and the components' examples name. */
export const EXAMPLE_FILES = join(ROOT, 'examples/refunds');

/** An empty directory, removed when the test ends. */
export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'evalcol-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** A directory with these files: text as it is, a list in a `.jsonl` file as lines, and anything else as JSON. */
export function directoryWith(files, directory = temporaryDirectory()) {
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    const records = name.endsWith('.jsonl') ? content : [content];
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), isRaw ? content : records.map((each) => `${JSON.stringify(each)}\n`).join(''));
  }
  return directory;
}

/** The records of a JSONL file. None if there is no file. Throws during an append, so wait with `expect.poll`, which retries. */
export function readLines(file) {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
