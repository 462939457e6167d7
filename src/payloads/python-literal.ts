import { parseJson } from '../lib/json.js';

const TOKEN = /'([^'\\]*(?:\\.[^'\\]*)*)'|"([^"\\]*(?:\\.[^"\\]*)*)"|\b(True|False|None)\b/g;
const CONSTANTS: Readonly<Record<string, string>> = { True: 'true', False: 'false', None: 'null' };
const MAX_CHARACTERS = 100_000;

/** Parses the `repr` of a Python dict of plain values, or of a list of them. Returns anything else unchanged. */
export function fromPython(text: unknown): unknown {
  if (typeof text !== 'string' || !/^\[?\{'/.test(text) || text.length > MAX_CHARACTERS) return text;
  return parsePython(text) ?? text;
}

/** Parses a Python literal made of JSON-like values. Returns undefined if the text is not one. */
export function parsePython(text: string): unknown {
  const json = text.replace(TOKEN, (_, single?: string, double?: string, constant?: string) => {
    if (constant) return CONSTANTS[constant] ?? '';
    const body = (single ?? double ?? '').replace(/\\.|"/g, (found) =>
      found === "\\'" ? "'" : found === '"' ? '\\"' : found === '\\x' ? '\\u00' : found,
    );
    return `"${body}"`;
  });
  return parseJson(json);
}

/** Whether a value is Python's default `repr` of an object, such as `<generator object stream at 0x7f…>`. */
export function isPythonAddress(value: unknown): boolean {
  return typeof value === 'string' && value.length < 300 && /^<[\w.]+( object .*)? at 0x/.test(value);
}
