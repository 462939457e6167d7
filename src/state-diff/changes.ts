import { type Fields, sameJson } from '../lib/json.js';
import { type Condition, columnOf, type Truth, truthOf } from './condition.js';
import type { StateDiff } from './diff.js';
import type { RowValues } from './from-row.js';

/** One inserted, updated or deleted row of a diff, in the form that assertions test. */
export interface Change {
  readonly type: 'added' | 'removed' | 'changed';
  readonly table: string;
  /** The row, or for an update the row before and after. */
  readonly states: readonly Fields[];
  /** For an update: the columns that differ, except those that the spec ignores. */
  readonly columns: readonly string[];
}

export function changesIn(diff: StateDiff, ignored: Readonly<Record<string, readonly string[]>> = {}): Change[] {
  const whole = (type: Change['type'], rows: StateDiff['inserts']) =>
    rows.map((row) => ({ type, table: row.__table__, states: [row], columns: [] }));
  const updates = diff.updates.map(({ __table__: table, before, after }): Change => {
    const unwanted = [ignored.global, columnOf(ignored, table)].flat();
    const columns = differingColumns(before, after).filter((column) => !unwanted.includes(column));
    return { type: 'changed', table, states: [before, after], columns };
  });
  return [...whole('added', diff.inserts), ...updates, ...whole('removed', diff.deletes)];
}

export function differingColumns(before: Fields, after: Fields): string[] {
  return Object.keys({ ...before, ...after }).filter(
    (name) => !sameJson(columnOf(before, name), columnOf(after, name)),
  );
}

/** An update is selected when the whole condition holds for the old row, or the whole of it for the new row. */
export function selects(where: Condition, { states }: Change, values: RowValues): Truth {
  return Math.max(...states.map((state) => truthOf(where, state, values)));
}

/** The outcome of an assertion that depends on a missing `from_row` value. */
export const UNDECIDED = Symbol('undecided');
/** Why an assertion fails, or undefined if it holds. The text never quotes a value from the database. */
export type Finding = string | typeof UNDECIDED | undefined;
