import type { PassRateRule } from '../model/budget.js';
import { type Alert, type Score, scoreId } from '../model/score.js';
import { windowAt, windowFields } from '../model/window.js';
import type { Draft } from '../store/draft.js';

interface Rate {
  readonly windowStart: number;
  readonly passed: number;
  readonly count: number;
  /** The status of the last alert, in this window or an earlier one. */
  readonly status: 'firing' | 'resolved';
  /** The statuses alerted in this window. A rate resolves at most once in a window, so that flapping floods nobody. */
  readonly said: readonly string[];
}

/** `replaces` is set if an earlier revision of the score was counted, and says whether that passed. */
export type RateSample = Pick<Score, 'passed' | 'timestamp' | 'trace_id'> & { readonly replaces?: boolean | undefined };

export const rateStateKey = ({ name }: PassRateRule) => `rate/${encodeURIComponent(name)}`;

/** Counts a pass or a failure, and returns the alert that it raises, if any. */
export async function countScore(
  draft: Draft,
  rule: PassRateRule,
  score: RateSample,
  now: number,
): Promise<Alert | undefined> {
  const { name, threshold, minCount } = rule;
  const key = rateStateKey(rule);
  const stored = await draft.get<Rate>(key);
  const time = Math.min(score.timestamp === null ? now : Date.parse(score.timestamp), now);
  // A score of a window that has closed counts in the present one.
  const window = windowAt(Math.max(time, stored?.windowStart ?? 0), rule.window);
  const before: Rate =
    stored && stored.windowStart >= window.start
      ? stored
      : { windowStart: window.start, passed: 0, count: 0, status: stored?.status ?? 'resolved', said: [] };
  const { replaces } = score;
  // A revision corrects only the window that counted its score, which may have closed.
  if (replaces !== undefined && (before.count === 0 || time < before.windowStart)) return undefined;
  const count = before.count + Number(score.passed !== null) - Number(replaces !== undefined);
  const passed = Math.min(count, Math.max(0, before.passed + Number(score.passed) - Number(replaces ?? false)));
  const status = passed / count < threshold ? 'firing' : 'resolved';
  const shouldAlert =
    count >= minCount &&
    (status === 'firing'
      ? before.said.at(-1) !== 'firing'
      : before.status === 'firing' && !before.said.includes('resolved'));
  draft.set(key, {
    ...before,
    passed,
    count,
    ...(shouldAlert && { status, said: [...before.said, status] }),
  } satisfies Rate);
  if (!shouldAlert) return undefined;
  return {
    id: scoreId(`quality\n${name}`, String(window.start), `${status} ${before.said.length}`),
    name,
    kind: 'quality',
    status,
    score: rule.score,
    pass_rate: passed / count,
    threshold,
    count,
    ...windowFields(window),
    trace_id: score.trace_id,
    timestamp: new Date(Math.max(time, window.start)).toISOString(),
  };
}
