import type { CallRecord } from './call-record.js';
import type { Provenance } from './provenance.js';
import type { Row } from './row.js';
import { type Alert, hasValue, type Outcome, type Score } from './score.js';

/** A row and what the processors have added to it, on its way through a pipeline. A processor passes on a copy. */
export interface Run {
  readonly row: Row;
  /** A row for each of `row.spans`, in the same order. They are built on the first call. */
  spanRows(): readonly Row[];
  /** Says where the row's fields came from. Only a run that has just been made from spans has this. */
  readonly provenance: (() => Provenance) | undefined;
  /** A trace's model calls, by which sums across traces count each call once. */
  readonly calls?: readonly CallRecord[] | undefined;
  readonly scores: readonly Score[];
  readonly alerts: readonly Alert[];
  /** The earlier evaluators whose slow scores are still to come. The run passes through again when they arrive. */
  readonly awaited: readonly string[];
  /** How many times the session or the trace has been scored, this time included. Unset for a trace's first time. */
  readonly revision: number | undefined;
  /** False when an exporter has had the row before. `scores` and `alerts` then hold only what it has not had. */
  readonly isNew: boolean;
  /** Set when the exporter has had only an earlier revision of the row. */
  readonly isRevised?: boolean;
  /** For each of `scores` that replaces one which the exporter has had, that one's outcome, by id. */
  readonly replaced?: ReadonlyMap<string, Outcome>;
}

/** Whether the run was joined from a session's turns. A session's row that is read from a file was not. */
export function isSession({ revision, row }: Pick<Run, 'revision' | 'row'>): boolean {
  return revision !== undefined && row.kind === 'session';
}

/** Whether a score with no value takes back one that had a value. An earlier release may have sent one for a session. */
export function withdraws(run: Run, { id, status }: Score): boolean {
  if (status === 'scored') return false;
  return isSession(run) ? run.revision !== 1 : hasValue(run.replaced?.get(id) ?? 'skipped');
}

type RunParts = Partial<Pick<Run, 'spanRows' | 'provenance' | 'calls' | 'revision'>>;

export function runOf(row: Row, { spanRows = () => [], provenance, calls, revision }: RunParts = {}): Run {
  return { row, spanRows, provenance, calls, scores: [], alerts: [], awaited: [], revision, isNew: true };
}

/** A CEL expression over a run's row and its scores so far. */
export interface RowExpression<Value> {
  readonly source: string;
  /** The evaluators whose scores the expression reads. */
  readonly scoreNames: readonly string[];
  /** Returns undefined when the answer depends on a value that is missing. */
  evaluate(subject: Pick<Run, 'row' | 'scores'>): Value | undefined;
  /** The values that the expression names and the subject lacks, such as `attributes["tenant.id"]`. */
  lacks?(subject: Pick<Run, 'row' | 'scores'>): string[];
}

/** Whether the run still waits for a slow score from one of these evaluators. */
export function awaitsAny({ awaited }: Run, names: readonly string[]): boolean {
  return awaited.length > 0 && names.some((name) => awaited.includes(name));
}
