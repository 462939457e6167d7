import { groupBy } from '../lib/lists.js';
import { judgeAggregate } from './aggregate.js';
import { judgeAssertion, type Match, matchesOf, shortList } from './assertion.js';
import { type Change, changesIn, type Finding, UNDECIDED } from './changes.js';
import { MAYBE, pathsIn, YES } from './condition.js';
import { readDiff, type StateDiff } from './diff.js';
import type { RowValues } from './from-row.js';
import { type Assertion, readSpec, type Spec } from './spec.js';

export interface DiffResult {
  /** Whether every assertion holds. */
  readonly passed: boolean;
  /** Each failure names its assertion, tables and columns, but never a value. */
  readonly failures: readonly string[];
  /** The assertions whose outcome depends on a `from_row` value that is missing. */
  readonly undecided: readonly string[];
  readonly score: { readonly passed: number; readonly total: number; readonly percent: number };
}

/** Checks a diff against a spec, both in Agent Diff's format. Throws if either is invalid. */
export function checkDiff(spec: unknown, diff: unknown): DiffResult {
  return judgeDiff(readSpec(spec), readDiff(diff), {});
}

export function judgeDiff(spec: Spec, diff: StateDiff, values: RowValues): DiffResult {
  const { assertions = [], aggregates = [], strict = true } = spec;
  const changes = changesIn(diff, spec.ignore_fields);
  const matched = assertions.map((assertion) => ({ assertion, matches: matchesOf(assertion, changes, values) }));
  const findings = [
    ...matched.map(({ assertion, matches }, index) => ({
      name: `assertion ${index + 1} (${assertion.description ?? `${assertion.diff_type} ${assertion.entity}`})`,
      finding: judgeAssertion(assertion, matches, strict, values),
    })),
    ...aggregates.map((each, index) => ({
      name: `aggregate ${index + 1} (${each.description ?? `${each.fn} of ${each.field ?? each.entity ?? 'rows'}`})`,
      finding: judgeAggregate(each, changes, values),
    })),
    ...(spec.nothing_else_changed
      ? [{ name: 'nothing_else_changed', finding: judgeNothingElseChanged(changes, matched) }]
      : []),
  ];
  const passed = findings.filter(({ finding }) => !finding).length;
  return {
    passed: passed === findings.length,
    failures: findings.flatMap(({ name, finding }) => (typeof finding === 'string' ? `${name}: ${finding}` : [])),
    undecided: findings.flatMap(({ name, finding }) => (finding === UNDECIDED ? name : [])),
    score: { passed, total: findings.length, percent: (100 * passed) / findings.length },
  };
}

type Matched = { readonly assertion: Assertion; readonly matches: readonly Match[] };

function judgeNothingElseChanged(changes: readonly Change[], matched: readonly Matched[]): Finding {
  const unexplained = unaccounted(changes, matched, MAYBE);
  if (unexplained.length === 0) return unaccounted(changes, matched, YES).length > 0 ? UNDECIDED : undefined;
  const groups = groupBy(unexplained, ({ type, table }) => `${type} in ${table}`);
  return `no assertion accounts for ${shortList([...groups].map(([what, rows]) => `${rows.length} row(s) ${what}`))}`;
}

/** Returns the changes that no assertion accounts for. Several assertions can cover an update's columns together. */
function unaccounted(changes: readonly Change[], matched: readonly Matched[], certainty: number): Change[] {
  const left = new Map<Change, readonly string[]>();
  for (const { assertion, matches } of matched.filter((each) => each.assertion.diff_type !== 'unchanged')) {
    for (const { change, unexpected } of matches.filter(({ counts }) => counts >= certainty)) {
      const stillLeft = assertion.expected_changes ? unexpected : [];
      const remaining = (left.get(change) ?? change.columns).filter((column) => stillLeft.includes(column));
      left.set(change, remaining);
    }
  }
  return changes.filter((change) =>
    change.type === 'changed' ? (left.get(change) ?? change.columns).length > 0 : !left.has(change),
  );
}

/** Throws if the spec names a column that whole database rows lack. A misspelt column reads as null and could pass. */
export function checkColumns({ assertions = [], aggregates = [] }: Spec, diff: StateDiff): void {
  const changes = changesIn(diff);
  const named = [
    ...assertions.map(({ entity, where, expected_changes = {} }) => ({
      entity,
      paths: [...pathsIn(where), ...Object.keys(expected_changes)],
    })),
    ...aggregates.map(({ entity, where, field }) => ({ entity, paths: [...pathsIn(where), field ?? []].flat() })),
  ];
  for (const { entity, paths } of named) {
    const row = changes.find(({ table }) => table === entity)?.states.at(-1);
    const absent =
      row && paths.find((path) => !Object.hasOwn(row, path) && !Object.hasOwn(row, path.split('.')[0] ?? ''));
    if (absent) throw new Error(`${entity ? `table ${entity}` : 'the result'} has no column ${absent}`);
  }
}
