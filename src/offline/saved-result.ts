import { existsSync, statSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { z } from 'zod';
import { jsonNumber } from '../component/settings.js';
import { json } from '../datasets/files/json.js';
import { LatestRevisions } from '../datasets/revisions.js';
import type { PlacedRecord } from '../datasets/rows-file.js';
import { describeReadError, SetupError } from '../lib/errors.js';
import { asNumber, dig } from '../lib/json.js';
import { pushTo, sumOf } from '../lib/lists.js';
import { makeRow } from '../model/row.js';
import { isOfSession, type Score } from '../model/score.js';
import { recordsFile, scorecardFile } from './output.js';
import type { LoadedResult } from './publish/publication.js';
import { SCHEMA_VERSION } from './scorecard/scorecard.js';

// These schemas cover the fields that are read back from the files of `scoreAndReport`. Other fields are not checked.

const amount = z.int().nonnegative();
const share = z.number().min(0).max(1);
const text = z.string().nullable();
const value = z.union([jsonNumber.transform(Number), z.boolean(), z.string()]).nullable();
const fields = z.record(z.string(), z.unknown());
const distribution = {
  rows: amount,
  unknown_rows: amount,
  total: z.number(),
  mean: z.number(),
  p50: z.number(),
  p95: z.number(),
};

const savedSection = z.object({
  name: z.string(),
  evaluator: z.string(),
  type: text,
  verdict: z.enum(['passed', 'failed', 'inconclusive', 'not_gated']),
  threshold: share,
  pass_rate: share.nullable(),
  interval: z.tuple([share, share]).nullable(),
  passed: amount,
  failed: amount,
  skipped: amount,
  values: z.object({ mean: z.number() }).nullable(),
  judge: z.object({ model: z.string(), rubric_hash: z.string(), mock: z.boolean() }).nullable(),
});

const savedScorecard = z.object({
  title: z.string(),
  generated_at: z.string(),
  metadata: fields,
  gate: z.object({ passed: z.boolean() }),
  rows: amount,
  cost_usd: z.object({ ...distribution, lower_bound_rows: amount }).nullable(),
  latency_ms: z.object(distribution).nullable(),
  evaluators: z.array(savedSection),
  summary_scores: z.array(z.object({ name: z.string(), value, comment: text.optional() })),
});

const savedScore = z.object({
  name: z.string(),
  evaluator: z.string().optional(),
  status: z.enum(['scored', 'skipped', 'error']),
  value,
  passed: z.boolean().nullable(),
  comment: text,
  row_id: z.string(),
  trace_id: text,
  span_id: text,
  session_id: text,
  revision: z.number().optional(),
});

const savedRow = z.object({
  id: z.string(),
  trace_id: text,
  case_id: text,
  input: text,
  output: text,
  expected: fields.nullable(),
  metadata: fields,
});

export type SavedSection = z.output<typeof savedSection>;
export type SavedScorecard = z.output<typeof savedScorecard>;
export type SavedScore = z.output<typeof savedScore>;
export type SavedRow = z.output<typeof savedRow>;

/** The results of an earlier run. Rows and scores are streamed from disk on each call. */
export class SavedResult {
  readonly path: string;
  readonly scorecard: SavedScorecard;
  /** Undefined for a scorecard that was kept without its rows and scores. */
  readonly #directory: string | undefined;

  /** `path` is the directory, or a scorecard's JSON file. */
  constructor(path: string) {
    const isDirectory = isResultsDirectory(path);
    const file = isDirectory ? scorecardFile(path, 'json') : path;
    const advice = 'Name a directory that "eval --out" wrote, or its scorecard.json';
    if (!existsSync(file)) throw new SetupError(`${file}: there is no such file. ${advice}`);
    const [record] = recordsOf(file);
    const version = dig(record?.value, 'schema_version');
    if (!record || typeof version !== 'number') throw new SetupError(`${file} is not a scorecard. ${advice}`);
    if (version !== SCHEMA_VERSION)
      throw new SetupError(`${file} has schema_version ${version}, and this evalcol reads only ${SCHEMA_VERSION}`);
    this.path = path;
    this.scorecard = parseRecord(savedScorecard, record);
    // A scorecard under another name is a copy, so the rows and scores beside it may belong to another run.
    const directory = dirname(file);
    const hasRecords =
      basename(file) === 'scorecard.json' &&
      (['rows', 'scores'] as const).every((kind) => existsSync(recordsFile(directory, kind)));
    this.#directory = hasRecords ? directory : undefined;
  }

  get hasRecords(): boolean {
    return this.#directory !== undefined;
  }

  rows(): Iterable<SavedRow> {
    return this.#read('rows', savedRow);
  }

  scores(): Iterable<SavedScore> {
    return this.#read('scores', savedScore);
  }

  /** Loads the whole result into memory. Scores of sessions belong to no row, and are left out. */
  load(): LoadedResult {
    const scores = new Map<string, Score[]>();
    for (const score of this.#read('scores', savedScore.loose()) as Iterable<unknown> as Iterable<Score>)
      if (!isOfSession(score)) pushTo(scores, score.row_id, score);
    const cases = [...this.#read('rows', savedRow.loose())].map((row) => ({
      row: makeRow(row),
      scores: scores.get(row.id) ?? [],
    }));
    return { scorecard: this.scorecard, cases };
  }

  /** Yields each record's highest revision. Throws at the end unless there were as many as the scorecard counts. */
  *#read<Item>(kind: 'rows' | 'scores', schema: z.ZodType<Item>): Iterable<Item> {
    if (this.#directory === undefined)
      throw new SetupError(
        `${this.path} is only a scorecard. This needs the directory with its rows.jsonl and scores.jsonl`,
      );
    const file = recordsFile(this.#directory, kind);
    const latest = new LatestRevisions();
    const identityOf = ({ value }: PlacedRecord) =>
      [String(dig(value, 'id')), asNumber(dig(value, 'revision'))] as const;
    for (const record of recordsOf(file)) latest.note(...identityOf(record));
    let [found, unrevised] = [0, 0];
    for (const record of recordsOf(file)) {
      const item = parseRecord(schema, record);
      const [id, revision = 1] = identityOf(record);
      const counts = kind === 'rows' || dig(item, 'passed') !== null;
      if (counts && revision === 1) unrevised++;
      if (!latest.stands(id, revision)) continue;
      if (counts) found++;
      yield item;
    }
    const { rows, evaluators } = this.scorecard;
    const expected = kind === 'rows' ? rows : sumOf(evaluators, ({ passed, failed }) => passed + failed);
    // The scorecard may have been made before the revisions were added.
    if (found !== expected && unrevised !== expected)
      throw new SetupError(
        `${file} has ${found} ${kind === 'rows' ? 'row' : 'verdict'}(s), and its scorecard counts ${expected}. It is cut short, or from another run`,
      );
  }
}

export function isResultsDirectory(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function* recordsOf(file: string): Iterable<PlacedRecord> {
  try {
    for (const record of json.read({ path: file, name: file })) {
      if ('problem' in record) throw new SetupError(`${record.place}: ${record.problem}`);
      if ('value' in record) yield record;
    }
  } catch (error) {
    throw error instanceof SetupError ? error : new SetupError(`${file}: ${describeReadError(error)}`);
  }
}

function parseRecord<Item>(schema: z.ZodType<Item>, { place, value }: PlacedRecord): Item {
  const { data, error } = schema.safeParse(value);
  if (!error) return data;
  const [issue] = error.issues;
  throw new SetupError(
    `${place}: this is not as evalcol wrote it. ${issue?.path.join('.') || 'The record'}: ${issue?.message}`,
  );
}
