import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
/** Holds the files that the docs and the components' examples name. */
export const EXAMPLE_FILES = join(ROOT, 'examples/refunds');

/** Creates an empty directory, which is removed when the test ends. */
export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'evalcol-test-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Writes these files to a directory: text and bytes as they are, a list for `.jsonl` as lines, and the rest as JSON. */
export function directoryWith(files, directory = temporaryDirectory()) {
  for (const [name, content] of Object.entries(files)) {
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    const records = name.endsWith('.jsonl') ? content : [content];
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), isRaw ? content : records.map((each) => `${JSON.stringify(each)}\n`).join(''));
  }
  return directory;
}

/**
 * Returns the records of a JSONL file, or none if the file does not exist. A half-written line makes this throw, so wait
 * for a file that is still growing with `expect.poll`, which retries.
 */
export function readLines(file) {
  const lines = existsSync(file) ? readFileSync(file, 'utf8').split('\n') : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}
