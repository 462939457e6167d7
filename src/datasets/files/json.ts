import { parseExactly } from '../../lib/exact-json.js';
import { describeErrorPosition } from '../file-setting.js';
import type { FileRecord, SourceFile, Syntax } from './syntax.js';
import { readChunks, readLines } from './text.js';

/** JSON Lines, or JSON documents that span several lines. */
export const json: Syntax = {
  names: ['json', 'jsonl'],
  extensions: /\.(json|jsonl|ndjson)$/i,
  read: (source) => (isDocument(source) ? readValues(source) : readJsonLines(source)),
};

/** Tells a document from JSON Lines: a document starts with a list, or its first line leaves an object open. */
function isDocument({ path, name }: SourceFile): boolean {
  const isNamedAsLines = /\.(jsonl|ndjson)$/i.test(path);
  for (const chunk of readChunks({ path, name })) {
    const [first = '', next] = chunk.trimStart().split(/[\r\n]/, 2);
    if (first === '') continue;
    if (isNamedAsLines && (next === undefined || /^\[.*\]\s*$/s.test(first))) return false;
    return first.startsWith('[') || (first.startsWith('{') && !first.trimEnd().endsWith('}'));
  }
  return false;
}

function* readJsonLines(source: SourceFile): Iterable<FileRecord> {
  let number = 0;
  for (const line of readLines(source)) {
    number++;
    // Concatenated files can have byte-order marks in the middle, which `trim` also removes.
    const text = line.trim();
    if (text !== '') yield parse(text, `${source.name}:${number}`, number);
  }
}

/**
 * Splits JSON text into the items of its outermost list, or into consecutive values as `jq` prints them, so that a
 * document need not fit in memory. This only counts brackets: `JSON.parse` validates each value.
 */
function* readValues(source: SourceFile): Iterable<FileRecord> {
  const placeOf = (line: number, item?: number) => `${source.name}:${line}${item ? ` (item ${item})` : ''}`;
  let line = 1;
  let list: { readonly line: number; items: number } | undefined;
  let value = { line, text: '' };
  let depth = 0;
  let inString = false;
  let isEscaped = false;
  for (const chunk of readChunks(source)) {
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at] as string;
      if (character === '\n') line++;
      if (inString) {
        inString = isEscaped || character !== '"';
        isEscaped = !isEscaped && character === '\\';
      } else if (depth > 0) {
        if (character === '"') inString = true;
        else if (character === '{' || character === '[') depth++;
        else if ((character === '}' || character === ']') && --depth === 0)
          yield parse(value.text + chunk.slice(from, at + 1), placeOf(value.line, list && ++list.items), value.line);
      } else if (character === '[' && !list) list = { line, items: 0 };
      else if (character === ']' && list) list = undefined;
      else if (character === '{' || character === '[') {
        value = { line, text: '' };
        from = at;
        depth = 1;
      } else if (!/[\s,]/.test(character))
        return yield { place: placeOf(line), problem: `this is not valid JSON${likelyCause(chunk.slice(at, at + 3))}` };
    }
    if (depth > 0) value.text += chunk.slice(from);
  }
  const open = depth > 0 ? value : list;
  if (open)
    yield {
      place: placeOf(open.line),
      problem: 'this is not valid JSON: what opens here never closes. Is the file cut off?',
    };
}

/** Python writes a missing number as a bare NaN. The pattern matches strings only to skip over them. */
const NOT_A_NUMBER = /("[^"\\]*(?:\\.[^"\\]*)*"?)|\bNaN\b/g;

function parse(text: string, place: string, line: number): FileRecord {
  const strict = text.includes('NaN') ? text.replace(NOT_A_NUMBER, (_, string?: string) => string ?? 'null') : text;
  try {
    return { place, value: parseExactly(strict) };
  } catch (error) {
    return {
      place,
      problem: `this is not valid JSON${describeErrorPosition(error, strict, line)}${likelyCause(text)}`,
    };
  }
}

function likelyCause(text: string): string {
  if (text.startsWith('```')) return '. Remove the Markdown fence';
  if (/^(#|\/[/*])/.test(text)) return '. JSON has no comments';
  if (/^[[{]\s*[“”‘’']/.test(text)) return '. Use straight double quotes';
  if (/:\s*-?Infinity\s*[,}]/.test(text)) return '. JSON has no Infinity';
  if (/,$|,\s*[}\]]$/.test(text)) return '. Remove the comma at the end';
  return /^[[{]/.test(text) ? '' : '. Expected a JSON object. If the file is a table, name it *.csv';
}
