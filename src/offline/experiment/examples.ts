import { parse } from 'node:path';
import { loadSuite } from '../../databases/suites/suite.js';
import {
  createTestDatabase,
  type TestDatabase,
  type TestDatabaseOptions,
} from '../../databases/suites/test-database.js';
import { ownAnswerKey } from '../../datasets/answer-key.js';
import { exampleToRecord } from '../../datasets/formats/platform-example.js';
import { type ReadOptions, resolveReadOptions } from '../../datasets/read-options.js';
import { readRow } from '../../datasets/row.js';
import { type Dataset, readDataset, readRows } from '../../datasets/rows-file.js';
import { SetupError } from '../../lib/errors.js';
import { asFields, type Fields, structured, toText } from '../../lib/json.js';
import { abridged, addIfNew } from '../../lib/lists.js';
import { isFromDataset, type Row } from '../../model/row.js';
import { inputsOf } from '../../platforms/example.js';
import { datasetsOf, type PlatformClient } from '../../platforms/hosts.js';

/** Where an experiment's examples come from. A string is a file's path. */
export type ExampleSource =
  | string
  | readonly Fields[]
  | ({ readonly file: string } & ReadOptions)
  /** `version` is a time, or in LangSmith also a tag. */
  | { readonly platform: PlatformClient; readonly dataset: string; readonly version?: string | undefined }
  | ({ readonly suite: string; readonly seeds?: string | undefined } & TestDatabaseOptions);

export interface Example {
  /** The example's position in the dataset, from 0. */
  readonly index: number;
  readonly row: Row;
  /** What the agent is given. */
  readonly inputs: Fields;
  /** Creates the test's own database. Only the tests of a suite have this. */
  readonly createDatabase?: () => Promise<TestDatabase>;
}

interface Examples {
  /** Metadata for the scorecard. A platform's dataset adds `dataset_platform`, `dataset_id` and `dataset_version`. */
  readonly source: Fields & { readonly dataset: string };
  readonly examples: readonly Example[];
  readonly warnings: readonly string[];
}

/** Throws one error that lists the dataset's mistakes, before any money is spent on the agent. */
export async function loadExamples(data: ExampleSource, formats?: ReadOptions['formats']): Promise<Examples> {
  if (typeof data === 'string') return loadExamples({ file: data }, formats);
  if (Symbol.iterator in data) {
    const records = [...data].map((value, index) => ({ place: `example ${index + 1}`, value }));
    return examplesOf(readRows(records), { dataset: 'examples' });
  }
  if ('file' in data) {
    const { file } = data;
    const describeFailure = (reason: string) => `Cannot read ${file}: ${reason}`;
    const reading = await resolveReadOptions({ ...data, formats });
    const dataset = readDataset({ path: file, name: file }, describeFailure, reading);
    return examplesOf(dataset, { dataset: parse(file).name });
  }
  return 'suite' in data ? suiteExamples(data) : platformExamples(data);
}

async function platformExamples(data: Extract<ExampleSource, { platform: unknown }>): Promise<Examples> {
  const { platform, dataset, version } = data;
  const host = datasetsOf(platform);
  const found = await host.find(dataset);
  if (!found) throw new SetupError(`${host.name} has no dataset named "${dataset}"`);
  const records = [];
  for await (const example of found.examples(version))
    if (!example.isArchived) records.push({ place: `item ${example.id}`, value: exampleToRecord(example) });
  const source = {
    dataset,
    dataset_platform: host.name,
    dataset_id: found.id,
    ...(version && { dataset_version: version }),
  };
  return examplesOf(readRows(records), source);
}

function suiteExamples(data: Extract<ExampleSource, { suite: string }>): Examples {
  const { name, tests } = loadSuite(data.suite, data);
  const examples = tests.map((test, index): Example => {
    const { id, prompt, impersonate_user_id, spec, metadata } = test;
    const inputs = { input: prompt, ...(impersonate_user_id && { impersonate_user_id }) };
    const row = readRow({
      id,
      input: prompt,
      inputs,
      expected: { state: spec },
      metadata: { name: test.name, ...metadata },
    });
    return { index, row, inputs, createDatabase: () => createTestDatabase(test, data) };
  });
  return { source: { dataset: name }, examples, warnings: [] };
}

function examplesOf({ rows, notes, ...dataset }: Dataset, source: Examples['source']): Examples {
  const problems = [...dataset.problems];
  const ids = new Set<string>();
  const examples = rows.map(({ place, row }, index): Example => {
    const id = row.id || `row-${index + 1}`;
    if (row.input === null) problems.push(`${place}: the row has no input`);
    if (!addIfNew(ids, id)) problems.push(`${place}: an earlier row has the same id`);
    const own = row.error ? {} : ownAnswerKey(row);
    const expected = row.expected ?? (Object.keys(own).length > 0 ? own : null);
    return { index, row: { ...row, id, expected }, inputs: { ...contextOf(row), ...inputsOf(row) } };
  });
  if (examples.length + problems.length === 0) problems.push(`${source.dataset} has no examples`);
  if (problems.length > 0) throw new SetupError(abridged(problems).join('\n'));
  return { source, examples, warnings: notes };
}

/**
 * Returns the row's context as an input for the agent. Context is withheld when it only repeats the expected answer (a
 * `ground_truth` column), or when it is what an earlier run retrieved.
 */
function contextOf(row: Row): Fields {
  const { context, expected } = row;
  const answers = [expected?.output, ...[expected?.output].flat()].map(toText);
  if (!isFromDataset(row) || context.every((each) => answers.includes(each))) return {};
  return { context: (context.length === 1 && asFields(structured(context[0]))) || context };
}
