import { of, type Subscription } from 'rxjs';
import type { Operator } from '../component/processor.js';
import { formatDuration } from '../component/settings.js';
import type { Clock } from '../lib/clock.js';
import { ContractError } from '../lib/errors.js';
import type { Run } from '../model/run.js';

/** All scoring waits for an operator, so a stream that never completes must not be waited for forever. */
const TIMEOUT_MS = 60_000;

class Timeout extends ContractError {}

/**
 * Passes a batch through an operator, and returns every run that it emits, in however many pieces. If the operator
 * fails, each run is tried alone, so that one bad row costs no other. `onError` gets the runs that fail alone.
 */
export async function applyOperator(
  operator: Operator,
  runs: readonly Run[],
  clock: Clock,
  onError: (run: Run, error: unknown) => void,
): Promise<readonly Run[]> {
  try {
    return onlyGivenRows(await collect(operator, runs, clock), runs);
  } catch (error) {
    const passed: Run[] = [];
    for (const run of runs) {
      if (runs.length === 1 || error instanceof Timeout) onError(run, error);
      else passed.push(...(await applyOperator(operator, [run], clock, onError)));
    }
    return passed;
  }
}

function collect(operator: Operator, runs: readonly Run[], clock: Clock): Promise<readonly Run[]> {
  return new Promise((resolve, reject) => {
    const pieces: (readonly Run[])[] = [];
    const subscription: Subscription = operator(of(runs)).subscribe({
      next: (piece) => pieces.push(piece),
      error: reject,
      complete: () => resolve(pieces.length === 1 && Array.isArray(pieces[0]) ? pieces[0] : pieces.flat()),
    });
    if (subscription.closed) return;
    const cancel = clock.after(TIMEOUT_MS, () => {
      subscription.unsubscribe();
      reject(new Timeout(`its stream did not complete within ${formatDuration(TIMEOUT_MS)}`));
    });
    subscription.add(cancel);
  });
}

/** Returns the emitted runs in the order in which they were given. A row that was emitted twice keeps its last version. */
export function onlyGivenRows(emitted: readonly Run[], given: readonly Run[]): readonly Run[] {
  const idOf = (run: Run | undefined) => (run?.scores && run.alerts && run.awaited ? run.row?.id : undefined);
  if (emitted.length === given.length && emitted.every((run, at) => idOf(run) === given[at]?.row.id)) return emitted;
  const byRow = new Map(emitted.map((run) => [idOf(run), run]));
  const ordered = given.flatMap(({ row }) => byRow.get(row.id) ?? []);
  if (ordered.length < byRow.size)
    throw new ContractError('it must emit lists of the runs that it was given, or copies with the same row ids');
  return ordered;
}
