import { isNode, isScalar, isSeq, LineCounter, parseAllDocuments, visit, type YAMLError, type YAMLMap } from 'yaml';
import { restoreLongIntegers } from '../../lib/exact-yaml.js';
import { isNumber } from '../../lib/json.js';
import { cellKind } from './cells.js';
import type { FileRecord, SourceFile, Syntax } from './syntax.js';
import { readWhole } from './text.js';

/** A list of records, or one record per document. YAML files are hand-written and small, so they are read whole. */
export const yaml: Syntax = { names: ['yaml'], extensions: /\.ya?ml$/i, read };

function* read(source: SourceFile): Iterable<FileRecord> {
  const lineCounter = new LineCounter();
  const placeOf = (offset = 0) => `${source.name}:${lineCounter.linePos(offset).line}`;
  const text = readWhole(source).replace(/\r\n?/g, '\n');
  for (const document of parseAllDocuments(text, { lineCounter, merge: true, logLevel: 'error' })) {
    const { contents } = document;
    const [error] = document.errors;
    if (error) {
      yield { place: placeOf(error.pos[0]), problem: `this is not valid YAML: ${causeOf(error, text)}` };
      continue;
    }
    restoreLongIntegers(document);
    visit(document, { Map: (_, map) => keepNumbersAsWritten(map) });
    for (const node of isSeq(contents) ? contents.items : [contents]) {
      if (!isNode(node) || (isScalar(node) && node.value === null)) continue;
      const place = placeOf(node.range?.[0]);
      try {
        yield { place, value: node.toJS(document) };
      } catch {
        yield { place, problem: 'this is not valid YAML: an alias has no anchor, or repeats too much' };
      }
    }
  }
}

/** The parser's own message quotes the file's text, and seldom names the actual mistake. */
function causeOf({ code, pos: [offset] }: YAMLError, text: string): string {
  const [line = ''] = text.slice(text.lastIndexOf('\n', offset - 1) + 1).split('\n', 1);
  if (line.startsWith('```')) return 'remove the Markdown fence';
  if (/^ *\t/.test(line)) return 'indent with spaces, not tabs';
  if (/^[\s-]*\w+:\S*\u00a0|^ *\u00a0/.test(line)) return 'a no-break space stands where a space belongs';
  if (code === 'BLOCK_AS_IMPLICIT_KEY') return 'put quotes around text that holds ": "';
  return code.toLowerCase().replaceAll('_', ' ');
}

/** Keeps `id: 007` and `expected: 1.10` as the text that was typed, instead of the numbers 7 and 1.1. */
function keepNumbersAsWritten(map: YAMLMap): void {
  for (const { key, value } of map.items) {
    const kind = cellKind(String(key));
    if (kind !== 'text' && kind !== 'phrases') continue;
    for (const each of isSeq(value) ? value.items : [value])
      if (isScalar(each) && isNumber(each.value) && each.source !== String(each.value)) each.value = each.source;
  }
}
