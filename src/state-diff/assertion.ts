import { type Change, type Finding, selects, UNDECIDED } from './changes.js';
import { columnOf, MAYBE, NO, type Truth, truthOf, YES } from './condition.js';
import { operandIn, type RowValues } from './from-row.js';
import type { Assertion } from './spec.js';

/** The result of testing one change against one assertion. */
export interface Match {
  readonly change: Change;
  /** Whether the assertion's `where` holds. `counts` also requires its `expected_changes`. */
  readonly isSelected: Truth;
  readonly counts: Truth;
  /** Columns that changed, and that the assertion neither expects nor ignores. */
  readonly unexpected: readonly string[];
  /** Returns the columns in which the row differs from what the assertion wants. */
  mismatches(): string[];
}

export function matchesOf(assertion: Assertion, changes: readonly Change[], values: RowValues): Match[] {
  const { diff_type, entity, where, expected_changes = {}, ignore } = assertion;
  return changes
    .filter(({ type, table }) => table === entity && (type === diff_type || diff_type === 'unchanged'))
    .map((change): Match => {
      const [before, after] = change.states;
      const changed = change.columns.filter((column) => !ignore.includes(column));
      const isSelected = selects(where, change, values);
      const expected = Object.entries(expected_changes).map(([column, { from, to }]) => ({
        column,
        holds: changed.includes(column)
          ? Math.min(truthOf(from, columnOf(before, column), values), truthOf(to, columnOf(after, column), values))
          : NO,
      }));
      const isIgnoredUpdate = diff_type === 'unchanged' && change.type === 'changed' && changed.length === 0;
      return {
        change,
        isSelected,
        counts: isIgnoredUpdate ? NO : Math.min(isSelected, ...expected.map(({ holds }) => holds)),
        unexpected: changed.filter((column) => !Object.hasOwn(expected_changes, column)),
        mismatches: () => [
          ...('all' in where ? where.all : []).flatMap((part) =>
            'path' in part && selects(part, change, values) === NO ? [part.path] : [],
          ),
          ...expected.flatMap(({ column, holds }) => (holds === NO ? [column] : [])),
        ],
      };
    });
}

export function judgeAssertion(
  assertion: Assertion,
  matches: readonly Match[],
  isStrict: boolean,
  values: RowValues,
): Finding {
  const withUnexpected =
    isStrict && assertion.diff_type === 'changed' ? matches.filter(({ unexpected }) => unexpected.length > 0) : [];
  const unexpected = new Set(withUnexpected.flatMap((each) => (each.isSelected === YES ? each.unexpected : [])));
  if (unexpected.size > 0) return `${shortList([...unexpected])} also changed, which strict forbids`;

  const range = rangeOf(assertion, values);
  if (!range) return UNDECIDED;
  const { min = 0, max = Infinity } = range;
  const least = matches.filter(({ counts }) => counts === YES).length;
  const most = matches.filter(({ counts }) => counts !== NO).length;
  const wanted = `expected ${describeRange(min, max)}`;
  if (least > max) return `${wanted}, found ${least < most ? 'at least ' : ''}${least}`;
  if (most < min) return `${wanted}, found ${least < most ? 'at most ' : ''}${most}${nearestMiss(matches)}`;
  const isInDoubt = least < min || most > max || withUnexpected.some(({ isSelected }) => isSelected === MAYBE);
  return isInDoubt ? UNDECIDED : undefined;
}

type CountRange = { readonly min?: number | undefined; readonly max?: number | undefined };

function rangeOf({ diff_type, expected_count }: Assertion, values: RowValues): CountRange | undefined {
  if (expected_count === undefined) return diff_type === 'unchanged' ? { max: 0 } : { min: 1 };
  const count = operandIn(expected_count, values) as number | CountRange | undefined;
  return typeof count === 'number' ? { min: count, max: count } : count;
}

function describeRange(min: number, max: number): string {
  if (max === 0) return 'none';
  if (min === max) return `exactly ${min}`;
  return max === Infinity ? `at least ${min}` : min === 0 ? `at most ${max}` : `${min} to ${max}`;
}

function nearestMiss(matches: readonly Match[]): string {
  const [nearest] = matches
    .flatMap(({ counts, mismatches }) => (counts === NO ? [[...new Set(mismatches())]] : []))
    .filter((columns) => columns.length > 0)
    .sort((a, b) => a.length - b.length);
  return nearest ? `. The nearest other row differs in ${shortList(nearest)}` : '';
}

export function shortList(names: readonly string[]): string {
  return names.length > 6 ? `${names.slice(0, 5).join(', ')} and ${names.length - 5} more` : names.join(', ');
}
