import { quoteLongIntegers } from '../../otlp/json.js';
import { describeErrorPosition } from '../file-setting.js';
import { splitValues } from './json-values.js';
import type { FileRecord, SourceFile, Syntax } from './syntax.js';
import { readChunks, readLines } from './text.js';

/** JSON Lines, or JSON documents that span several lines. */
export const json: Syntax = {
  names: ['json', 'jsonl'],
  extensions: /\.(json|jsonl|ndjson)$/i,
  read: (source) => (isDocument(source) ? readDocument(source) : readJsonLines(source)),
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

function* readDocument(source: SourceFile): Iterable<FileRecord> {
  for (const segment of splitValues(readChunks(source))) {
    const place = `${source.name}:${segment.line}`;
    if ('text' in segment)
      yield parse(segment.text, segment.item ? `${place} (item ${segment.item})` : place, segment.line);
    else if ('stray' in segment) yield { place, problem: `this is not valid JSON${likelyCause(segment.stray)}` };
    else yield { place, problem: 'this is not valid JSON: what opens here never closes. Is the file cut off?' };
  }
}

/** The Python SDK holds ids as integers, which `JSON.parse` would round. */
const INTEGER_ID = /("(?:trace|span|parent|parent_span)_id"\s*:\s*)(\d{16,})(?=\s*[,}])/g;
/** Python writes a missing number as a bare NaN. The pattern matches strings only to skip over them. */
const NOT_A_NUMBER = /("[^"\\]*(?:\\.[^"\\]*)*")|\bNaN\b/g;

function parse(text: string, place: string, line: number): FileRecord {
  const strict = text.includes('NaN') ? text.replace(NOT_A_NUMBER, (_, string?: string) => string ?? 'null') : text;
  const exact = quoteLongIntegers(strict).replace(
    INTEGER_ID,
    (_, key: string, digits: string) => `${key}"0x${BigInt(digits).toString(16)}"`,
  );
  try {
    return { place, value: JSON.parse(exact) };
  } catch (error) {
    return { place, problem: `this is not valid JSON${describeErrorPosition(error, exact, line)}${likelyCause(text)}` };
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
