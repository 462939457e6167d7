import { parseJson } from '../../lib/json.js';
import { parsePython } from '../../payloads/python-literal.js';
import { FIELDS_BY_NAME, fieldName, TOKEN_COUNTS } from '../names.js';
import { type DecimalMark, readNumeral } from './numerals.js';

// Every CSV cell is text, so the column's name decides how the cell is parsed.

const FIELDS_BY_KIND = {
  text: 'id case_id session_id user_id input output expected expected_output',
  number: `latency_ms latency_s cost_usd llm_calls turn_start cost_budget_usd latency_budget_ms ${TOKEN_COUNTS.join(' ')}`,
  boolean: 'should_refuse',
  names:
    'tags models flags tool_calls resumed_tool_calls agent_actions allowed_tools forbidden_tools expected_actions forbidden_actions _suggested',
  phrases: 'must_include must_not_include canary',
  structure:
    'inputs outputs reference_outputs messages steps context usage errors attributes metadata state_diff tool_schemas expected_tool_calls schema state',
};

type CellKind = keyof typeof FIELDS_BY_KIND;

const KINDS = new Map(
  Object.entries(FIELDS_BY_KIND).flatMap(([kind, fields]) =>
    fields.split(' ').map((field) => [field, kind as CellKind] as const),
  ),
);

/** Returns undefined for a column that needs no parsing, or whose name evalcol does not know. */
export function cellKind(column: string): CellKind | undefined {
  const name = fieldName(column).replace(/^(expected|usage)\./, '');
  return KINDS.get(name) ?? KINDS.get(FIELDS_BY_NAME.get(name) ?? '');
}

/** What pandas, R and people write for a missing value. */
const NO_VALUE = /^(nan|n\/?a|#n\/a|null|none|-)$/i;
const FORMULA = /^'*[=+\-@\t\r]/;

/** Adds an apostrophe so that a spreadsheet does not run the text as a formula. `readCell` removes it again. */
export function escapeFormula(text: string): string {
  return FORMULA.test(text) ? `'${text}` : text;
}

/** Returns undefined for a cell with no value. Throws if the cell is not valid for its kind. */
export function readCell(written: string, kind: CellKind | undefined, mark: DecimalMark | undefined): unknown {
  const cell = written.startsWith("'") && FORMULA.test(written) ? written.slice(1) : written;
  if (cell === '') return undefined;
  if (kind === undefined || kind === 'text') return cell;
  if (kind === 'number' || kind === 'boolean') {
    if (NO_VALUE.test(cell)) return undefined;
    return kind === 'number' ? readNumeral(cell, mark) : readBoolean(cell);
  }
  const parsed = /^[[{]/.test(cell) ? (parseJson(cell) ?? parsePython(cell)) : undefined;
  if (parsed !== undefined || kind === 'structure') return parsed ?? cell;
  if (/^[[{]\s*["'“‘{]/.test(cell) || (kind === 'names' && /^[[{]/.test(cell)))
    throw new Error('this begins as a list, but is not valid JSON. Put each item in straight double quotes');
  // A phrase may contain commas, so phrases are split only at line breaks.
  return cell
    .split(kind === 'names' ? /[,;\n]/ : '\n')
    .map((item) => item.trim())
    .filter(Boolean);
}

function readBoolean(cell: string): boolean {
  if (!/^(true|false|yes|no|1|0)$/i.test(cell)) throw new Error('expected true or false');
  return /^(true|yes|1)$/i.test(cell);
}
