import type { Uptime } from '../uptime.js';

/** Marks that are closer than this are merged, which bounds their number and lengthens a wait by at most as much. */
const RESOLUTION_MS = 100;

/** Every record before position `end` was in the log by `time`, and every record from `end` on came after `since`. */
interface Mark {
  end: number;
  time: number;
  readonly since: number;
}

/**
 * The uptime as assembly sees it: the time by which the next unread record was in the log. Without a backlog that is
 * the present. With one, each trace's wait runs from when its spans arrived and not from when they were read, so traces
 * close as the backlog is read and do not pile up in memory.
 */
export class ArrivalClock {
  /** Set while the records of an earlier process are read. It has left no marks, so each record brings its own time. */
  replayed: number | undefined;
  readonly #uptime: Uptime;
  /** Oldest first. */
  #marks: Mark[] = [];

  constructor(uptime: Uptime) {
    this.#uptime = uptime;
  }

  now(): number {
    return this.replayed ?? this.#marks[0]?.time ?? this.#uptime.now();
  }

  /** Notes that the log now has unread records up to `end`, which was looked up at `since`. */
  mark(end: number, since = this.#uptime.now()): void {
    const time = this.#uptime.now();
    const last = this.#marks.at(-1);
    if (last && time - last.since < RESOLUTION_MS) Object.assign(last, { end, time });
    else this.#marks.push({ end, time, since });
  }

  /** Notes that the log has been read up to `position`. Returns a time before which nothing is unread, if one is known. */
  pass(position: number): number | undefined {
    let since: number | undefined;
    while (this.#marks[0] && this.#marks[0].end <= position) since = this.#marks.shift()?.since;
    return since;
  }

  /** Forgets the marks from before `time`. */
  forget(time: number): void {
    this.#marks = this.#marks.filter(({ since }) => since >= time);
  }
}
