import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { jsonNumber } from '../../component/settings.js';
import { readDocument } from '../../datasets/file-setting.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import { asFields, type Fields } from '../../lib/json.js';
import { suggest } from '../../lib/suggest.js';
import { joinIgnored, readSpec } from '../../state-diff/spec.js';

export interface SuiteTest {
  readonly id: string;
  readonly name: string;
  readonly prompt: string;
  /** The test's assertions with the suite's ignore lists, in the form of a row's `expected.state`. */
  readonly spec: Fields;
  /** The path of the file with the rows that the test's database starts with. */
  readonly seed: string;
  /** The suite's `service`, which chooses the shipped map of tables. */
  readonly service: string | undefined;
  /** The user that the agent acts as. */
  readonly impersonate_user_id: string | undefined;
  readonly metadata: Fields;
}

export interface Suite {
  readonly name: string;
  readonly tests: readonly SuiteTest[];
}

const fields = z.record(z.string(), z.unknown());
const optional = <Schema extends z.ZodType>(schema: Schema) =>
  schema.nullish().transform((value) => value ?? undefined);
const suiteFile = z.object({
  name: optional(z.string()),
  service: optional(z.string()),
  ignore_fields: optional(fields),
  tests: z
    .array(
      z.object({
        id: z.union([z.string().min(1), jsonNumber.transform(String)]),
        name: optional(z.string()),
        prompt: z.string(),
        seed_template: z.string().min(1),
        impersonate_user_id: optional(z.string()),
        assertions: z.unknown().optional(),
        expected_output: optional(fields),
        metadata: optional(fields),
      }),
    )
    .min(1),
});

/** Reads a JSON or YAML file and validates it. Throws a `SetupError` that lists the first 20 mistakes. */
export function readChecked<Schema extends z.ZodType>(file: string, schema: Schema): z.output<Schema> {
  let document: unknown;
  try {
    document = readDocument(file, '');
  } catch (error) {
    throw new SetupError(messageOf(error));
  }
  const { data, error } = schema.safeParse(document);
  if (!error) return data;
  const lines = error.issues.map(
    ({ path, message }) => `${file}: ${path.join('.')}${path.length ? ': ' : ''}${message}`,
  );
  throw new SetupError(lines.slice(0, 20).join('\n'));
}

/** Reads an Agent Diff suite file. Seed files are looked up in `seeds`, or else in `seeds/`, `../seeds/` and `./`. */
export function loadSuite(file: string, { seeds }: { readonly seeds?: string | undefined } = {}): Suite {
  const suite = readChecked(file, suiteFile);
  const folders = seeds ? [seeds] : ['seeds', '../seeds', '.'].map((folder) => join(dirname(file), folder));
  const problems: string[] = [];
  const tests = suite.tests.map((test, index): SuiteTest => {
    const { id, name = id, prompt, impersonate_user_id, metadata = {}, assertions, expected_output } = test;
    const own = expected_output ?? asFields(assertions) ?? { assertions };
    const spec = { ...own, ignore_fields: joinIgnored(suite.ignore_fields, own.ignore_fields) };
    try {
      readSpec(spec);
      if (suite.tests.findIndex((each) => each.id === id) < index) throw new Error('an earlier test has the same id');
    } catch (error) {
      problems.push(`${file}: ${id}: ${messageOf(error)}`);
    }
    const places = folders.map((folder) => resolve(folder, `${basename(test.seed_template, '.json')}.json`));
    const seed = places.find(existsSync) ?? places[0] ?? '';
    return { id, name, prompt, spec, seed, service: suite.service, impersonate_user_id, metadata };
  });
  if (problems.length > 0) throw new SetupError(problems.join('\n'));
  return { name: suite.name ?? basename(file), tests };
}

export function findTest({ tests }: Suite, id: string): SuiteTest {
  const test = tests.find((each) => each.id === id);
  if (test) return test;
  const ids = tests.map((each) => each.id);
  throw new SetupError(`The suite has no test "${id}". ${suggest(id, ids, 'Tests')}`);
}
