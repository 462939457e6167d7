import { open, rename, rm } from 'node:fs/promises';
import { describeErrorPosition, readDocument } from '../../datasets/file-setting.js';
import { writeTo } from '../../exporters/stream.js';
import { ApiError } from '../../http/api.js';
import { codeOf, messageOf, SetupError } from '../../lib/errors.js';
import { parseExactly, stringifyJson } from '../../lib/exact-json.js';
import { type Fields, isFields } from '../../lib/json.js';
import { IncompleteExport } from '../../platforms/paging.js';

export function readBody(given: string): Fields {
  const isInline = /^\s*[[{]/.test(given);
  let body: unknown;
  try {
    body = isInline ? parseExactly(given) : readDocument(given, '');
  } catch (error) {
    throw new SetupError(
      isInline ? `<json> is not valid JSON${describeErrorPosition(error, given)}` : messageOf(error),
    );
  }
  if (!isFields(body)) throw new SetupError('<json> must be an object, such as {"name": "x"}');
  return body;
}

/** Prints a list as JSON lines, and any other result as one line of JSON. */
export async function printResult(
  result: AsyncIterable<Fields> | Promise<unknown>,
  out: string | undefined,
): Promise<void> {
  const print = (line: string) => writeTo(process.stdout, line);
  try {
    if (result instanceof Promise) await print(`${stringifyJson(await result)}\n`);
    else if (out === undefined || out === '-') await writeLines(result, print);
    else process.stderr.write(`Wrote ${await writeWhole(result, out)} record(s) to ${out}\n`);
  } catch (error) {
    // A reader such as `head` may close the pipe early, which is not an error.
    if (codeOf(error) !== 'EPIPE') throw error;
  }
}

async function writeLines(items: AsyncIterable<Fields>, write: (line: string) => Promise<unknown>): Promise<number> {
  let count = 0;
  try {
    for await (const item of items) {
      await write(`${stringifyJson(item)}\n`);
      count++;
    }
  } catch (error) {
    throw error instanceof ApiError ? new IncompleteExport(error.message, count) : error;
  }
  return count;
}

/** Writes to a temporary file and renames it, so that `path` never holds an incomplete list. */
async function writeWhole(items: AsyncIterable<Fields>, path: string): Promise<number> {
  const draft = `${path}.partial`;
  try {
    const file = await open(draft, 'w');
    const count = await writeLines(items, (line) => file.appendFile(line)).finally(() => file.close());
    await rename(draft, path);
    return count;
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {});
    const cause = error instanceof SetupError ? error.message : `Cannot write the file (--out): ${messageOf(error)}`;
    throw new SetupError(`${cause}\nNothing was written to ${path}`);
  }
}
