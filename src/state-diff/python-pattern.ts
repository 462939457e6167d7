import { messageOf } from '../lib/errors.js';
import { memoize } from '../lib/memo.js';
import { re2 } from '../lib/pattern.js';

// Patterns in assertions use Python's syntax. They are translated for RE2, or for RegExp when RE2 cannot run them.

interface Pattern {
  /** Whether matching may take exponential time, and so must run in a worker process that can be killed. */
  readonly backtracks: boolean;
  isFoundIn(text: string): boolean;
}

type Dialect = Readonly<Record<string, string>>;

const LETTERS = String.raw`\p{L}\p{N}_`;
const WORD = `[${LETTERS}]`;
const CLASSES: Dialect = { '\\d': '\\p{Nd}', '\\D': '\\P{Nd}', '\\w': WORD, '\\W': `[^${LETTERS}]` };
/** A character class cannot contain a negated class, so the common cases are translated whole. */
const IDIOMS: Dialect = {
  '[^\\W_]': '[\\p{L}\\p{N}]',
  '[\\W_]': '[^\\p{L}\\p{N}]',
  '[\\W]': `[^${LETTERS}]`,
  '[^\\W]': WORD,
};
const SPACES = String.raw`\s\v\p{Z}`;
const IN_CLASS: Dialect = {
  ...CLASSES,
  '\\w': LETTERS,
  '\\W': '\\W',
  '\\s': SPACES,
  '\\b': '\\x08',
  '[': '\\[',
  ']': '\\]',
};
const TOKEN = /\\u[\da-f]{4}|\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\(\?P<|\(\?P=\w+\)|\{\d+\}|\{\d*,\d*\}|./gisu;

/** Throws if neither engine accepts the pattern. */
export const compilePythonPattern = memoize((source): Pattern => {
  const [prefix = ''] = /^(?:\(\?[a-zA-Z]+\))+/.exec(source) ?? [];
  const flags = prefix.replace(/[(?)u]/g, '');
  if (/[^ims]/.test(flags)) throw new Error('a pattern takes only the flags (?i), (?m) and (?s)');
  const tokens: readonly string[] = source.slice(prefix.length).match(TOKEN) ?? [];
  // RE2's `\b` finds the boundaries of ASCII words only.
  const needsUnicodeBoundaries = tokens.includes('\\b') && /\P{ASCII}/u.test(source);
  let lastError: unknown;
  for (const compile of needsUnicodeBoundaries ? [forRegExp] : [forRe2, forRegExp]) {
    try {
      return compile(tokens, flags);
    } catch (error) {
      lastError = error;
    }
  }
  throw new Error(`not a valid pattern: ${messageOf(lastError).split(': ').at(-1)?.toLowerCase()}`);
}, 1000);

function forRe2(tokens: readonly string[], flags: string): Pattern {
  const dialect = {
    '\\s': `[${SPACES}]`,
    '\\S': `[^${SPACES}]`,
    '\\Z': '\\z',
    ...(!flags.includes('m') && { $: '(?:\\n?\\z)' }),
  };
  const compiled = re2().RE2JS.compile((flags && `(?${flags})`) + translate(tokens, dialect, 'x'));
  return { backtracks: false, isFoundIn: (text) => compiled.matcher(text).find() };
}

function forRegExp(tokens: readonly string[], flags: string): Pattern {
  const edge = `(?<=${WORD})(?!${WORD})|(?<!${WORD})(?=${WORD})`;
  const dialect = {
    '.': flags.includes('s') ? '[^]' : '[^\\n]',
    '^': flags.includes('m') ? '(?<![^\\n])' : '^',
    $: flags.includes('m') ? '(?![^\\n])' : '(?=\\n?$)',
    '\\A': '^',
    '\\Z': '$',
    '\\b': `(?:${edge})`,
    '\\B': `(?!${edge})`,
    '(?P<': '(?<',
  };
  const body = translate(tokens, dialect, 'u').replace(/\(\?P=(\w+)\)/g, '\\k<$1>');
  const compiled = new RegExp(body, flags.includes('i') ? 'iu' : 'u');
  return { backtracks: true, isFoundIn: (text) => compiled.test(text) };
}

/** `escapeLetter` is the letter of the engine's code point escape: `x` in `\x{41}`, or `u` in `\u{41}`. */
function translate(tokens: readonly string[], dialect: Dialect, escapeLetter: string): string {
  const plain = (token: string) => {
    if (/^\\u./.test(token)) return `\\${escapeLetter}{${token.slice(2)}}`;
    const [, literal] = /^(?:\\(?=\W)|(?=[{}\]]))(.)$/su.exec(token) ?? [];
    return literal ? `\\${escapeLetter}{${literal.codePointAt(0)?.toString(16)}}` : token.replace(/^\{,/, '{0,');
  };
  return tokens
    .map((token) => {
      const [, opening, members] = /^(\[\^?)(.+)\]$/s.exec(token) ?? [];
      if (members === undefined) return dialect[token] ?? CLASSES[token] ?? plain(token);
      return (
        IDIOMS[token] ??
        `${opening}${members.replace(/\\u[\da-f]{4}|\\.|./gisu, (each) => IN_CLASS[each] ?? plain(each))}]`
      );
    })
    .join('');
}
