import { hash } from 'node:crypto';
import type { Fields } from '../lib/json.js';

export type ScoreType = 'numeric' | 'boolean' | 'categorical' | 'text';

export interface Score {
  readonly id: string;
  readonly name: string;
  /** Only `scored` has a value. A skipped score or an error never counts as a pass, a failure or a zero. */
  readonly status: 'scored' | 'skipped' | 'error';
  readonly type: ScoreType;
  readonly value: number | boolean | string | null;
  readonly passed: boolean | null;
  readonly comment: string | null;
  readonly row_id: string;
  readonly trace_id: string | null;
  /** Null unless the score is about one span. */
  readonly span_id: string | null;
  readonly session_id: string | null;
  readonly timestamp: string | null;
  readonly metadata: Fields;
  /** A score replaces one that has the same id and a lower revision. Unset, as on a trace's first scores, it is 1. */
  readonly revision?: number;
  /** Set only when the user's code chose the score's name: the evaluator that ran that code. */
  readonly evaluator?: string;
}

export type Outcome = Score['status'] | 'passed' | 'failed';

export function outcomeOfScore({ status, passed }: Score): Outcome {
  return passed === null ? status : passed ? 'passed' : 'failed';
}

export const hasValue = (outcome: Outcome) => outcome !== 'skipped' && outcome !== 'error';

export function isOfSession({ revision, trace_id }: Pick<Score, 'revision' | 'trace_id'>): boolean {
  return revision !== undefined && trace_id === null;
}

/** Each kind of alert adds fields of its own. */
export interface Alert extends Fields {
  readonly id: string;
  readonly name: string;
  readonly kind: string;
  readonly timestamp: string;
}

/** Sixteen ASCII bytes, so that the namespace and the name hash as one string. */
const UUID_NAMESPACE = 'evalcol.score.id';
/** This buffer is reused, because joining a UUID's groups as strings costs more than computing the hash. */
const uuid = Buffer.from('00000000-0000-0000-0000-000000000000');
const DIGIT_PLACES = [...uuid.keys()].filter((place) => uuid[place] !== '-'.charCodeAt(0));
const HEX_DIGITS = '0123456789abcdef';
const VARIANTS = '89ab';

/** This function must never change. Backends overwrite by id, and a resent score must replace its earlier copy. */
export function scoreId(name: string, rowId: string, spanId: string | null): string {
  return stableId(`${name}\n${rowId}\n${spanId ?? ''}`);
}

/** The version 5 UUID of a text. */
export function stableId(text: string): string {
  const hex = hash('sha1', UUID_NAMESPACE + text);
  for (let digit = 0; digit < DIGIT_PLACES.length; digit++) uuid[DIGIT_PLACES[digit] as number] = hex.charCodeAt(digit);
  uuid[14] = '5'.charCodeAt(0);
  uuid[19] = VARIANTS.charCodeAt(HEX_DIGITS.indexOf(hex.charAt(16)) & 3);
  return uuid.toString('latin1');
}
