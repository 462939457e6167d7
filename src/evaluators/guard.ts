import { asFields } from '../lib/json.js';
import type { Row } from '../model/row.js';
import { doubtAbout, type Evidence } from './gaps.js';
import type { SlowWork } from './scoring.js';
import type { Verdict } from './verdict.js';

// Partial evidence can fail a check but cannot pass it. Every evaluator's verdicts go through here.

type EvidenceOf = (row: Row) => Evidence;

/** Turns a pass into a skip if the row's flags put it in doubt. The metadata stays, because it has a judge's cost. */
export function unlessInDoubt(verdict: Verdict, row: Row, evidenceOf: EvidenceOf): Verdict {
  if (row.flags.length === 0) return verdict;
  // A plug-in's verdict has not been checked yet, and a malformed one must go on to become an error.
  const { passed, value, skipped, error } = asFields(verdict) ?? {};
  if ((passed ?? value) !== true || (skipped ?? error) !== undefined) return verdict;
  const doubt = doubtAbout(row, evidenceOf(row));
  return doubt
    ? { skipped: doubt, name: verdict.name, ...(verdict.metadata && { metadata: verdict.metadata }) }
    : verdict;
}

/** Returns a skip if no verdict on the row could stand. */
function skipFor(row: Row, evidenceOf: EvidenceOf): Verdict | undefined {
  if (row.flags.length === 0) return undefined;
  const evidence = evidenceOf(row);
  const doubt = evidence.needsAll && doubtAbout(row, evidence);
  return doubt ? { skipped: doubt } : undefined;
}

export function guarded<Rest extends unknown[]>(
  evaluate: (row: Row, ...rest: Rest) => Verdict,
  evidenceOf: EvidenceOf,
): typeof evaluate {
  return (row, ...rest) => skipFor(row, evidenceOf) ?? unlessInDoubt(evaluate(row, ...rest), row, evidenceOf);
}

export function guardedSlowWork(work: SlowWork, evidenceOf: EvidenceOf): SlowWork {
  const own: SlowWork = {
    precheck(row, scores) {
      const verdict = work.precheck?.(row, scores);
      return verdict === undefined ? skipFor(row, evidenceOf) : unlessInDoubt(verdict, row, evidenceOf);
    },
    async evaluate(row, context) {
      const skip = skipFor(row, evidenceOf);
      const verdicts = skip ? [skip] : await work.evaluate(row, context);
      return Array.isArray(verdicts) ? verdicts.map((each) => unlessInDoubt(each, row, evidenceOf)) : verdicts;
    },
    close: async () => work.close?.(),
  };
  // A plug-in's work may be an instance of a class, whose members spreading would lose.
  return new Proxy(own, { get: (_, key) => Reflect.get(Object.hasOwn(own, key) ? own : work, key) });
}
