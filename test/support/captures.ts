import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { structured } from '../../src/lib/json.js';
import { ROOT } from './files.js';
import { itemsOf, toDocument } from './otlp.js';

export const CAPTURES = join(ROOT, 'test/fixtures/captures');

const BODY = /^\d+\.(traces|logs)\.(pb|json)$/;

/** Lists the folders that hold request bodies. */
export function captureNames(folder = CAPTURES) {
  return readdirSync(folder, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && readdirSync(join(folder, entry.name)).some((file) => BODY.test(file)))
    .map(({ name }) => name);
}

/** The fields that evalcol is known to get wrong, by folder. */
const KNOWN_MISSES = JSON.parse(readFileSync(join(CAPTURES, 'known-misses.json'), 'utf8'));

const NOTES = ['scenario', 'note', 'not_recorded', 'duplicate_of'];

/** Splits an expected trace into the fields that must match, and those that are known not to. */
function splitExpected(name, trace) {
  const misses = KNOWN_MISSES.filter(
    ({ folders, scenarios }) => folders.includes(name) && (scenarios?.includes(trace.scenario) ?? true),
  );
  const isMissed = ([field]) => misses.some(({ fields }) => fields.includes(field));
  const fields = Object.entries(trace).filter(([field]) => !NOTES.includes(field));
  const missed = Object.fromEntries(fields.filter(isMissed));
  return { expected: Object.fromEntries(fields.filter((each) => !isMissed(each))), missed };
}

export function readCapture(name, folder = CAPTURES) {
  const payloads = readdirSync(join(folder, name))
    .sort()
    .flatMap((file) => {
      const [, signal, extension] = BODY.exec(file) ?? [];
      const format = extension === 'pb' ? 'protobuf' : 'json';
      return signal ? [{ signal, format, body: readFileSync(join(folder, name, file)) }] : [];
    });
  const { traces } = JSON.parse(readFileSync(join(folder, name, 'expected.json'), 'utf8'));
  const split = traces.map((trace) => splitExpected(name, trace));
  return {
    payloads,
    items: () => payloads.flatMap((each) => itemsOf(toDocument(each))),
    expected: split.map(({ expected }) => expected),
    /** The ids of the traces that only repeat the calls of another. */
    duplicates: traces.flatMap(({ trace_id, duplicate_of }) => (duplicate_of ? [trace_id] : [])),
    missed: split.map(({ missed }) => missed),
  };
}

const COMPARED_AS = {
  input: (text) => text?.trim(),
  output: (text) => text?.trim(),
  models: (models) => models.toSorted(),
  tool_calls: (calls) => calls.map((call) => ({ name: call.name, arguments: call.arguments })),
  resumed_tool_calls: (calls) =>
    calls.map((call) => ({ name: call.name, arguments: call.arguments, result: structured(call.result) })),
  cost_usd: (cost, wanted) => (cost !== null && Math.abs(cost - wanted) < 1e-6 ? wanted : cost),
  usage: (usage, wanted) => Object.fromEntries(Object.keys(wanted).map((key) => [key, usage?.[key]])),
};

/** Picks the fields of a row that `expected` names, and normalizes them for comparison. */
export function comparable(row, expected) {
  const given = row.flags
    ? { ...row, interrupted: row.flags.includes('interrupted'), output_json: structured(row.output) }
    : row;
  return Object.fromEntries(
    Object.keys(expected).map((key) => [key, COMPARED_AS[key]?.(given[key], expected[key]) ?? given[key]]),
  );
}
