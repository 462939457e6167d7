import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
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

export function readCapture(name, folder = CAPTURES) {
  const payloads = readdirSync(join(folder, name))
    .sort()
    .flatMap((file) => {
      const [, signal, extension] = BODY.exec(file) ?? [];
      const format = extension === 'pb' ? 'protobuf' : 'json';
      return signal ? [{ signal, format, body: readFileSync(join(folder, name, file)) }] : [];
    });
  return {
    payloads,
    items: () => payloads.flatMap((each) => itemsOf(toDocument(each))),
    expected: JSON.parse(readFileSync(join(folder, name, 'expected.json'), 'utf8')).traces,
  };
}

const COMPARED_AS = {
  input: (text) => text?.trim(),
  output: (text) => text?.trim(),
  models: (models) => models.toSorted(),
  tool_calls: (calls) => calls.map((call) => ({ name: call.name, arguments: call.arguments })),
  usage: (usage, wanted) => Object.fromEntries(Object.keys(wanted).map((key) => [key, usage?.[key]])),
};

/** Picks the fields of a row that `expected` names, and normalizes them for comparison. */
export function comparable(row, expected) {
  return Object.fromEntries(
    Object.keys(expected).map((key) => [key, COMPARED_AS[key]?.(row[key], expected[key]) ?? row[key]]),
  );
}
