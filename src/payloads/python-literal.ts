import { stringifyJson } from '../lib/exact-json.js';
import { parseJson } from '../lib/json.js';

// Python instrumentation often records a value's `repr`. It is rewritten as JSON in one pass, and then parsed.

const CONSTANTS: Readonly<Record<string, string>> = { True: 'true', False: 'false', None: 'null' };
const MAX_CHARACTERS = 100_000;

/** Parses the `repr` of a Python dict of plain values, or of a list of them. Returns anything else unchanged. */
export function fromPython(text: unknown): unknown {
  if (typeof text !== 'string' || !/^\[?\{'/.test(text) || text.length > MAX_CHARACTERS) return text;
  return parsePython(text) ?? text;
}

/** Parses a Python literal made of JSON-like values. Returns undefined if the text is not one. */
export function parsePython(text: string): unknown {
  return parseJson(toJson(text, false));
}

/** Parses the `repr` of an object, such as `Reply(text='Hi')`, as its fields. Returns undefined if it is not one. */
export function parsePythonObject(text: unknown): unknown {
  const isObject = typeof text === 'string' && /^\[?[A-Z]\w{0,80}\(\s*\w+=/.test(text) && text.length <= MAX_CHARACTERS;
  return isObject ? parseJson(toJson(text, true)) : undefined;
}

/** Matches a quote, a number, a name with any `(` or `=` after it, a printed enum or object, or a bracket or comma. */
const TOKEN = /['"]|\d[\w.+-]*|[A-Za-z_][\w.]*[(=]?|<[^<>]{0,200}>|[(),]/g;
const BEFORE_CLOSER = /\s{0,100}[)\]}]/y;
const BEFORE_FIELD = /\s{0,100}(\w{1,100}=|\))/y;

function toJson(text: string, allowsObjects: boolean): string {
  const closers: string[] = [];
  let json = '';
  let copied = 0;
  const isNext = (pattern: RegExp) => {
    pattern.lastIndex = TOKEN.lastIndex;
    return pattern.test(text);
  };
  const open = (brackets: '{}' | '[]') => {
    closers.push(brackets.charAt(1));
    return brackets.charAt(0);
  };
  const rewrite = (token: string): string => {
    if (token === "'" || token === '"') {
      const start = TOKEN.lastIndex;
      const end = endOfString(text, start, token);
      TOKEN.lastIndex = end + 1;
      return end < text.length ? `"${text.slice(start, end).replace(/\\.|"/g, jsonEscape)}"` : token;
    }
    if (Object.hasOwn(CONSTANTS, token)) return CONSTANTS[token] as string;
    if (!allowsObjects || /^\d/.test(token)) return token;
    if (token === ',') return isNext(BEFORE_CLOSER) ? '' : token;
    if (token === ')') return closers.pop() ?? token;
    if (token.endsWith('(')) return open(token !== '(' && isNext(BEFORE_FIELD) ? '{}' : '[]');
    if (token.endsWith('=')) return `"${token.slice(0, -1)}":`;
    // An enum is printed with its value, as in `<Role.USER: 'user'>`.
    return stringifyJson(/: '([^']*)'>$/.exec(token)?.[1] ?? token);
  };
  TOKEN.lastIndex = 0;
  for (let match = TOKEN.exec(text); match; match = TOKEN.exec(text)) {
    json += text.slice(copied, match.index) + rewrite(match[0]);
    copied = TOKEN.lastIndex;
  }
  return json + text.slice(copied);
}

/** Returns the position of the quote that closes a string, or the text's length if there is none. */
function endOfString(text: string, start: number, quote: string): number {
  let at = start;
  while (at < text.length && text[at] !== quote) at += text[at] === '\\' ? 2 : 1;
  return Math.min(at, text.length);
}

function jsonEscape(found: string): string {
  return found === "\\'" ? "'" : found === '"' ? '\\"' : found === '\\x' ? '\\u00' : found;
}

/** Whether a value is Python's default `repr` of an object, such as `<generator object stream at 0x7f…>`. */
export function isPythonAddress(value: unknown): boolean {
  return typeof value === 'string' && value.length < 300 && /^<[\w.]+( object( \S+)?)? at 0x/.test(value);
}
