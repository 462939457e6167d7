import { compareTimes, ROUNDING_NS, type Timed } from './tree.js';

/** A span's start and end, and the group that it belongs to. */
export interface Interval<Group> extends Timed {
  readonly group: Group;
}

/** Returns whether any interval that passes `accepts` encloses `time` (or, for `enclosed`, lies within it). */
type Search<Item> = (time: Timed, accepts: (interval: Item) => boolean) => boolean;

/**
 * Indexes intervals to find whether one encloses a given time. `accepts` must give the same answer for every interval
 * of a group. A search takes logarithmic time, unless `accepts` rejects two or more groups.
 */
export function enclosing<Item extends Interval<unknown>>(intervals: readonly Item[]): Search<Item> {
  return covering(intervals, 1n);
}

/** Like `enclosing`, but finds whether an interval lies within the given time. */
export function enclosed<Item extends Interval<unknown>>(intervals: readonly Item[]): Search<Item> {
  return covering(intervals, -1n);
}

/** Implements both searches: negating every time turns "lies within" into "encloses". */
function covering<Item extends Interval<unknown>>(intervals: readonly Item[], sign: bigint): Search<Item> {
  const byStart = intervals
    .map((interval) => ({ interval, start: sign * interval.start, end: sign * interval.end }))
    .sort((a, b) => compareTimes(a.start, b.start));
  // For each prefix of `byStart`, keep the interval that ends last, and the one that ends last in any other group.
  let latest: typeof byStart = [];
  const latestUpTo = byStart.map((entry) => {
    const ranked = [...latest, entry].sort((a, b) => compareTimes(b.end, a.end));
    latest = ranked.filter((each, rank) => rank === 0 || each.interval.group !== ranked[0]?.interval.group).slice(0, 2);
    return latest;
  });

  return (time, accepts) => {
    const [start, end] = [sign * time.start + ROUNDING_NS, sign * time.end - ROUNDING_NS];
    let begun = 0;
    for (let beyond = byStart.length; begun < beyond; ) {
      const middle = (begun + beyond) >> 1;
      if ((byStart[middle]?.start ?? start) <= start) begun = middle + 1;
      else beyond = middle;
    }
    const covers = (latestUpTo[begun - 1] ?? []).filter((entry) => entry.end >= end);
    if (covers.some(({ interval }) => accepts(interval))) return true;
    if (covers.length < 2) return false;
    return byStart.some((each) => each.start <= start && each.end >= end && accepts(each.interval));
  };
}
