import { existsSync, readFileSync } from 'node:fs';
import { parseDocument } from 'yaml';
import { z } from 'zod';
import { settingPath } from '../component/parse-context.js';
import { describeReadError, messageOf } from '../lib/errors.js';
import { parseExactly } from '../lib/exact-json.js';
import { restoreLongIntegers } from '../lib/exact-yaml.js';

// Files named in the config are read while it is parsed, so that `validate` reports their errors too.

export function readText(path: string): string {
  return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path));
}

/** A setting that names a file which must exist. The parsed value is the absolute path. */
export const existingFile = z
  .string()
  .min(1)
  .meta({ title: 'file' })
  .transform((path, context) => {
    if (!existsSync(settingPath(path)))
      context.addIssue({ code: 'custom', message: 'there is no such file. Paths are relative to the config file' });
    return settingPath(path);
  });

/** A schema that parses with `read`, and reports what `read` throws as a validation error. */
export function readWith<Value>(read: (value: unknown) => Value, input = z.unknown()) {
  return input.transform((value, context) => {
    try {
      return read(value);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
      return z.NEVER;
    }
  });
}

/** A setting given inline or as the path of a JSON or YAML file. `read` throws to reject the value. */
export function valueOrFile<Value>(read: (value: unknown) => Value) {
  const load = (given: unknown) => {
    if (given == null) throw new Error('is required: give the value, or the path of a JSON file');
    return read(typeof given === 'string' ? readDocument(given) : given);
  };
  return readWith(load, z.unknown().meta({ title: 'value or file' }));
}

export function readDocument(path: string, advice = '. Paths are relative to the config file'): unknown {
  let text: string;
  try {
    text = readText(settingPath(path));
  } catch (error) {
    throw new Error(`cannot read ${path}: ${describeReadError(error)}${advice}`);
  }
  try {
    return /\.ya?ml$/i.test(path) ? parseYaml(text) : parseExactly(text);
  } catch (error) {
    throw new Error(
      `${path} is not valid ${/\.ya?ml$/i.test(path) ? 'YAML' : 'JSON'}${describeErrorPosition(error, text)}`,
    );
  }
}

function parseYaml(text: string): unknown {
  const document = parseDocument(text, { logLevel: 'error' });
  if (document.errors.length > 0) throw document.errors[0];
  restoreLongIntegers(document);
  return document.toJS();
}

/** Returns text such as " at line 3, column 7". The parser's own message is not used, as it may quote the file. */
export function describeErrorPosition(error: unknown, text: string, firstLine = 1): string {
  const [, position] = /at position (\d+)/.exec(messageOf(error)) ?? [];
  if (position === undefined) return /at line \d+, column \d+/.exec(messageOf(error))?.[0].replace(/^/, ' ') ?? '';
  const lines = text.slice(0, Number(position)).split('\n');
  const column = `column ${(lines.at(-1)?.length ?? 0) + 1}`;
  return text.includes('\n') ? ` at line ${firstLine + lines.length - 1}, ${column}` : ` at ${column}`;
}
