// This scans JSON text without parsing it. Parsing builds every value, and throws a costly exception for each text that
// only starts like JSON.

/** Deeper values would overflow the stack when they are compared or written out again. */
export const MAX_DEPTH = 200;

/** Each method returns the replacement for its text, or the same text. */
export interface JsonRewriter {
  key(name: string): string;
  /** `isMarked` says whether `marks` holds for any key above the value. */
  string(text: string, isMarked: boolean): string;
  number(literal: string, isMarked: boolean): string;
  marks(key: string): boolean;
}

const [QUOTE, BACKSLASH, COMMA, COLON, OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Buffer.from('"\\,:[]{}');
const ESCAPE = /\\(?:["\\/bfnrt]|u[\da-fA-F]{4})/y;
const NUMBER = /-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/y;
const CONSTANT = /true|false|null/y;
const INVALID = -1;

/**
 * Rewrites each key, string and number in the text of a JSON object or list. Whatever is unchanged, even a long number,
 * stays as written. Returns undefined for any other text.
 */
export function rewriteJson(json: string, rewriter: JsonRewriter): string | undefined {
  const first = json.charCodeAt(afterSpace(json, 0));
  return first === OPEN_LIST || first === OPEN_OBJECT ? new Rewriting(json, rewriter).result() : undefined;
}

const same = (text: string) => text;
const UNCHANGED: JsonRewriter = { key: same, string: same, number: same, marks: () => false };

export function isJsonObjectOrList(text: string): boolean {
  return rewriteJson(text, UNCHANGED) !== undefined;
}

/** Each private method takes the position at which its part starts, and returns the position after it or `INVALID`. */
class Rewriting {
  readonly #json: string;
  readonly #rewriter: JsonRewriter;
  #rewritten = '';
  #copied = 0;
  #lastString = '';

  constructor(json: string, rewriter: JsonRewriter) {
    this.#json = json;
    this.#rewriter = rewriter;
  }

  result(): string | undefined {
    const json = this.#json;
    const end = this.#value(afterSpace(json, 0), 0, false);
    if (end === INVALID || afterSpace(json, end) < json.length) return undefined;
    return this.#rewritten + json.slice(this.#copied);
  }

  #value(start: number, depth: number, isMarked: boolean): number {
    const json = this.#json;
    const first = json.charCodeAt(start);
    if (first === OPEN_LIST || first === OPEN_OBJECT)
      return depth < MAX_DEPTH ? this.#members(start, depth + 1, isMarked) : INVALID;
    const end = first === QUOTE ? this.#string(start) : endOf(NUMBER, json, start);
    if (end === INVALID) return endOf(CONSTANT, json, start);
    const text = first === QUOTE ? this.#lastString : json.slice(start, end);
    const rewritten = first === QUOTE ? this.#rewriter.string(text, isMarked) : this.#rewriter.number(text, isMarked);
    if (rewritten !== text) this.#replace(start, end, rewritten);
    return end;
  }

  #members(start: number, depth: number, isMarked: boolean): number {
    const json = this.#json;
    const closer = json.charCodeAt(start) === OPEN_LIST ? CLOSE_LIST : CLOSE_OBJECT;
    let at = afterSpace(json, start + 1);
    if (json.charCodeAt(at) === closer) return at + 1;
    for (;;) {
      at = closer === CLOSE_LIST ? this.#value(at, depth, isMarked) : this.#field(at, depth, isMarked);
      if (at === INVALID) return INVALID;
      at = afterSpace(json, at);
      if (json.charCodeAt(at) !== COMMA) return json.charCodeAt(at) === closer ? at + 1 : INVALID;
      at = afterSpace(json, at + 1);
    }
  }

  #field(start: number, depth: number, isMarked: boolean): number {
    const json = this.#json;
    const end = json.charCodeAt(start) === QUOTE ? this.#string(start) : INVALID;
    if (end === INVALID) return INVALID;
    const colon = afterSpace(json, end);
    if (json.charCodeAt(colon) !== COLON) return INVALID;
    const name = this.#lastString;
    const rewritten = this.#rewriter.key(name);
    if (rewritten !== name) this.#replace(start, end, rewritten);
    return this.#value(afterSpace(json, colon + 1), depth, isMarked || this.#rewriter.marks(name));
  }

  /** Leaves the string's value in `#lastString`. */
  #string(start: number): number {
    const json = this.#json;
    let hasEscape = false;
    for (let at = start + 1; at !== INVALID && at < json.length; ) {
      const code = json.charCodeAt(at);
      if (code === QUOTE) {
        this.#lastString = hasEscape ? JSON.parse(json.slice(start, at + 1)) : json.slice(start + 1, at);
        return at + 1;
      }
      if (code < 0x20) break;
      hasEscape ||= code === BACKSLASH;
      at = code === BACKSLASH ? endOf(ESCAPE, json, at) : at + 1;
    }
    return INVALID;
  }

  #replace(start: number, end: number, text: string): void {
    this.#rewritten += this.#json.slice(this.#copied, start) + JSON.stringify(text);
    this.#copied = end;
  }
}

function endOf(token: RegExp, json: string, start: number): number {
  token.lastIndex = start;
  return token.test(json) ? token.lastIndex : INVALID;
}

function afterSpace(json: string, start: number): number {
  let at = start;
  while (at < json.length && isSpace(json.charCodeAt(at))) at++;
  return at;
}

const isSpace = (code: number) => code === 0x20 || code === 0x0a || code === 0x0d || code === 0x09;
