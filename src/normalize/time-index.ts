import { compareTimes, ROUNDING_NS, type Timed } from './tree.js';

/** A span's times, and the group that it is in. */
export interface Interval<Group> extends Timed {
  readonly group: Group;
}

/** Whether a member that `counts` stands in the index's relation to the time. */
type Search<Item> = (time: Timed, accepts: (interval: Item) => boolean) => boolean;

/**
 * Searches for a member that `encloses` a time. A group's members count or do not, all alike.
 * Quick unless two groups do not count.
 */
export function enclosing<Item extends Interval<unknown>>(intervals: readonly Item[]): Search<Item> {
  return covering(intervals, 1n);
}

/** The same for a member that the time `encloses`. */
export function enclosed<Item extends Interval<unknown>>(intervals: readonly Item[]): Search<Item> {
  return covering(intervals, -1n);
}

/** With every time negated, an interval covers those that it was inside. */
function covering<Item extends Interval<unknown>>(intervals: readonly Item[], sign: bigint): Search<Item> {
  const byStart = intervals
    .map((interval) => ({ interval, start: sign * interval.start, end: sign * interval.end }))
    .sort((a, b) => compareTimes(a.start, b.start));
  // For each prefix: the entry that ends last, and the one that ends last among the other groups.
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
