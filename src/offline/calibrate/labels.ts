import { fieldName } from '../../datasets/names.js';
import { SetupError } from '../../lib/errors.js';
import { asText, dig, type Fields, toText } from '../../lib/json.js';
import type { Row } from '../../model/row.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import { excerpt } from '../format.js';

/** What a score is about. */
export interface Subject {
  readonly kind: 'trace' | 'observation' | 'session';
  readonly id: string | null;
  readonly row: Pick<Row, 'id' | 'metadata'> | undefined;
}

/** Looks up a subject's human label for one score name. `split` means that as many people passed it as failed it. */
export type Labels = (name: string, subject: Subject) => boolean | 'split' | undefined;

/** Rules for labels that are not one of the usual words for a pass or a failure. */
export interface LabelRules {
  readonly pass?: readonly string[] | undefined;
  readonly fail?: readonly string[] | undefined;
  readonly passAt?: number | undefined;
}

const PASSES = ['true', 'pass', 'passed', 'yes', 'y', '1', 'grounded', 'safe'];
const FAILURES = ['false', 'fail', 'failed', 'no', 'n', '0', 'ungrounded', 'unsafe'];

const normalized = (text: string) => text.trim().toLowerCase();

/** Returns undefined for an empty label. Throws rather than guess at an ambiguous one, such as a rating of 2. */
export function readLabel(
  value: unknown,
  place: string,
  { pass = [], fail = [], passAt }: LabelRules,
): boolean | undefined {
  const text = normalized(toText(value ?? ''));
  if (text === '') return undefined;
  if (pass.some((each) => normalized(each) === text)) return true;
  if (fail.some((each) => normalized(each) === text)) return false;
  const number = /^-?(\d*\.)?\d+$/.test(text) ? Number(text) : undefined;
  if (number !== undefined && passAt !== undefined) return number >= passAt;
  const word = String(number ?? text);
  if (PASSES.includes(word) || FAILURES.includes(word)) return PASSES.includes(word);
  const advice =
    number === undefined ? 'Name it with --pass or --fail' : 'Give the lowest rating that passes with --pass-at';
  throw new SetupError(
    `${place}: the label ${JSON.stringify(excerpt(text, 30))} is neither a pass nor a failure. ${advice}`,
  );
}

/** Reads labels from a column of the dataset. Such columns are kept in each row's metadata. */
export function columnLabels(column: string, rules: LabelRules): Labels {
  const isColumn = (key: string) => fieldName(key) === fieldName(column);
  return (_, { row }) => {
    const key = row && Object.keys(row.metadata).find(isColumn);
    return key === undefined ? undefined : readLabel(row?.metadata[key], `row ${JSON.stringify(row?.id)}`, rules);
  };
}

/** Reads the Langfuse annotations named `label`, or else named as the score is. If people differ, the majority wins. */
export async function langfuseLabels(
  client: LangfuseClient,
  names: readonly string[],
  label: string | undefined,
  rules: LabelRules,
): Promise<Labels> {
  const margins = new Map<string, number>();
  const keyOf = (...parts: unknown[]) => JSON.stringify(parts);
  for (const name of label === undefined ? names : [label]) {
    for await (const score of client.scores({ name, source: 'ANNOTATION' })) {
      if (!isAnnotation(score, name)) continue;
      const passed = readLabel(score.value, `Langfuse score ${asText(score.id)}`, rules);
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

/** A judge's exported scores can have the same name. If they counted as labels, the judge would agree with itself. */
function isAnnotation(score: Fields, name: string): boolean {
  return score.source === 'ANNOTATION' && score.name === name;
}
