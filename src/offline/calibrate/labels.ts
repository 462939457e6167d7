import { fieldName } from '../../datasets/names.js';
import { SetupError } from '../../lib/errors.js';
import { asText, dig, type Fields, toText } from '../../lib/json.js';
import type { Row } from '../../model/row.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import { excerpt } from '../figures.js';

/** What a score is about. */
export interface Subject {
  readonly kind: 'trace' | 'observation' | 'session';
  readonly id: string | null;
  readonly row: Pick<Row, 'id' | 'metadata'> | undefined;
}

/** People's verdict on a subject, for one score's name. `split` means that as many passed it as failed it. */
export type Labels = (name: string, subject: Subject) => boolean | 'split' | undefined;

/** How to read labels that are not plainly a pass or a failure. */
export interface Reading {
  readonly pass?: readonly string[] | undefined;
  readonly fail?: readonly string[] | undefined;
  readonly passAt?: number | undefined;
}

const PASSES = ['true', 'pass', 'passed', 'yes', 'y', '1', 'grounded', 'safe'];
const FAILURES = ['false', 'fail', 'failed', 'no', 'n', '0', 'ungrounded', 'unsafe'];

const folded = (text: string) => text.trim().toLowerCase();

/** A rating of 2 out of 5 is no pass, so what is not plain is refused rather than guessed. */
export function readLabel(
  value: unknown,
  place: string,
  { pass = [], fail = [], passAt }: Reading,
): boolean | undefined {
  const text = folded(toText(value ?? ''));
  if (text === '') return undefined;
  if (pass.some((each) => folded(each) === text)) return true;
  if (fail.some((each) => folded(each) === text)) return false;
  const number = /^-?\d*\.?\d+$/.test(text) ? Number(text) : undefined;
  if (number !== undefined && passAt !== undefined) return number >= passAt;
  const word = String(number ?? text);
  if (PASSES.includes(word) || FAILURES.includes(word)) return PASSES.includes(word);
  const advice =
    number === undefined ? 'Name it with --pass or --fail' : 'Give the lowest rating that passes with --pass-at';
  throw new SetupError(
    `${place}: the label ${JSON.stringify(excerpt(text, 30))} is neither a pass nor a failure. ${advice}`,
  );
}

/** A dataset's own columns are kept in its rows' metadata. */
export function columnLabels(column: string, reading: Reading): Labels {
  const isColumn = (key: string) => fieldName(key) === fieldName(column);
  return (_, { row }) => {
    const key = row && Object.keys(row.metadata).find(isColumn);
    return key === undefined ? undefined : readLabel(row?.metadata[key], `row ${JSON.stringify(row?.id)}`, reading);
  };
}

/** Annotations named `label`, or else as the score is. Where several people labelled one subject, the majority stands. */
export async function langfuseLabels(
  client: LangfuseClient,
  names: readonly string[],
  label: string | undefined,
  reading: Reading,
): Promise<Labels> {
  const margins = new Map<string, number>();
  const keyOf = (...parts: unknown[]) => JSON.stringify(parts);
  for (const name of label === undefined ? names : [label]) {
    for await (const score of client.scores({ name, source: 'ANNOTATION' })) {
      if (!isAnnotation(score, name)) continue;
      const passed = readLabel(score.value, `Langfuse score ${asText(score.id)}`, reading);
      const key = keyOf(name, dig(score, 'subject', 'kind'), dig(score, 'subject', 'id'));
      if (passed !== undefined) margins.set(key, (margins.get(key) ?? 0) + (passed ? 1 : -1));
    }
  }
  return (name, { kind, id }) => {
    const margin = margins.get(keyOf(label ?? name, kind, id));
    if (margin === undefined) return undefined;
    return margin === 0 ? 'split' : margin > 0;
  };
}

/** A judge's exported scores have the same name, and set against them it would agree with itself. */
function isAnnotation(score: Fields, name: string): boolean {
  return score.source === 'ANNOTATION' && score.name === name;
}
