import type { ServiceSettings } from '../../config/service-settings.js';
import { pushTo, sumOf } from '../../lib/lists.js';
import { type Change, fromJson, putJson, type State, sortable, type Write } from '../../store/state.js';
import { PageIndex } from './page-index.js';
import { awaitsParent, decodeRecords, encodeRecords, type TraceRecord } from './trace-record.js';

const MARKS = 'marks/';
const RECORDS = 'records/';
/** Under this prefix and a trace's id is its standing, once its slow scores are in. */
export const STANDING = 'standing/';
const MAX_WRITES_PER_COMMIT = 50_000;

/** The traces of one commit: when they were finished, and how far the write-ahead log had been read by then. */
interface Page {
  readonly time: number;
  readonly position: number;
  readonly ids: readonly string[];
  /** The position of the traces' first request, and the size of their spans. */
  readonly kept?: readonly [position: number, bytes: number] | undefined;
  /** When each of the traces that had been reopened first closed. */
  readonly since?: Readonly<Record<string, number>> | undefined;
  /** The traces that were scored without a parent span which may still come. */
  readonly awaiting?: readonly string[] | undefined;
  /** Whether any of the rows waited for a slow score. */
  readonly waited?: true | undefined;
}

/** A request for a finished trace is one that the trace was made of, or came after it closed. */
export type Arrival = 'replayed' | 'late';

export interface KeptPage {
  readonly page: number;
  readonly position: number;
  readonly bytes: number;
  /** How far the log had been read when the page's traces closed. */
  readonly read: number;
}

interface AwaitingPage {
  readonly page: number;
  readonly time: number;
  ids: readonly string[];
}

const keyOf = (page: number) => MARKS + sortable(page);
const numberIn = (key: string) => Number(key.slice(MARKS.length));

/**
 * Remembers which traces have been scored, so that a replay of the log skips them and a late span reopens them. Each
 * commit stores one page of ids and one of records, and an index in memory finds the pages. A key for each trace would
 * cost a disk block each.
 */
export class FinishedTraces {
  /** What the remembered pages need of the write-ahead log, oldest first. */
  kept: KeptPage[] = [];
  readonly #state: State;
  readonly #remember: number;
  readonly #parentWait: number;
  /** Oldest first. */
  readonly #awaiting: AwaitingPage[] = [];
  readonly #prefixes: readonly string[];
  readonly #index = new PageIndex();
  #nextPage = 0;
  /** The traces that are closed, but whose results are not yet committed. */
  readonly #finishing = new Set<string>();

  /** `prefixes` begin the other keys that end in a trace's id. Those are deleted when the trace is forgotten. */
  constructor(state: State, settings: ServiceSettings['assembly'], prefixes: readonly string[] = []) {
    this.#prefixes = prefixes;
    this.#state = state;
    this.#remember = settings.remember;
    this.#parentWait = settings.rootless_quiet;
  }

  async recover(): Promise<void> {
    for await (const { key, value } of this.#state.scan(MARKS)) {
      const page = numberIn(key);
      if (this.#nextPage === 0) this.#index.oldest = page;
      this.#nextPage = page + 1;
      this.#addToIndex(fromJson<Page>(value), page);
    }
  }

  isFinishing(traceId: string): boolean {
    return this.#finishing.has(traceId);
  }

  /** A quick check with false positives and no false negatives. It saves nearly every request the call to `among`. */
  mayHave(traceId: string): boolean {
    return this.#finishing.has(traceId) || this.#index.pagesOf(traceId).length > 0;
  }

  /** The traces for which this request is a replay, or is late. `remember` after a trace first closed, the same id starts a new trace. */
  async among(
    traceIds: readonly string[],
    request: { position: number; receivedAt: number },
  ): Promise<Map<string, Arrival>> {
    const arrivals = new Map<string, Arrival>();
    for (const id of traceIds) if (this.#finishing.has(id)) arrivals.set(id, 'late');
    for (const [id, { time, position, since, awaiting }] of await this.#latestPages(traceIds)) {
      const isRemembered = request.receivedAt < (since?.[id] ?? time) + this.#remember;
      const isAwaited = request.receivedAt < time + this.#parentWait && awaiting?.includes(id);
      if (request.position < position) arrivals.set(id, 'replayed');
      else if (isRemembered || isAwaited) arrivals.set(id, 'late');
    }
    return arrivals;
  }

  /** The latest record of each trace that is remembered, and the number of its page. */
  async recordsOf(traceIds: readonly string[]): Promise<Map<string, { record: TraceRecord; page: number }>> {
    const found = new Map<string, { record: TraceRecord; page: number }>();
    const readers = new Map<number, ReturnType<typeof decodeRecords>>();
    for (const [id, { number: page, ids, time }] of await this.#latestPages(traceIds)) {
      const read = readers.get(page) ?? decodeRecords((await this.#state.get([RECORDS + sortable(page)]))[0]);
      readers.set(page, read);
      const record = read(ids.indexOf(id));
      found.set(id, { record: { since: time, ...record }, page });
    }
    return found;
  }

  /** The oldest page whose traces have waited long enough for a parent. The caller removes each from `ids` when done. */
  overdue(now: number): AwaitingPage | undefined {
    while (this.#awaiting[0]?.ids.length === 0) this.#awaiting.shift();
    const [oldest] = this.#awaiting;
    return oldest && now - oldest.time >= this.#parentWait ? oldest : undefined;
  }

  /**
   * Marks traces as finished. Arriving spans see the mark at once. The returned function takes a record for each trace,
   * and a restart sees the mark once its change is committed.
   */
  add(ids: readonly string[], time: number, position: number): (records: readonly TraceRecord[]) => Change {
    const number = this.#nextPage++;
    for (const id of ids) this.#finishing.add(id);
    return (records) => {
      const first = records.reduce((least, { requests }) => Math.min(least, requests[0]?.[0] ?? least), position);
      const reopened = records.flatMap(({ since }, at) => (since === undefined ? [] : [[ids[at], since]]));
      const awaiting = ids.filter((_, at) => awaitsParent(records[at] as TraceRecord));
      const page: Page = {
        time,
        position,
        ids,
        kept: [first, sumOf(records, ({ bytes }) => bytes)],
        since: reopened.length > 0 ? Object.fromEntries(reopened) : undefined,
        awaiting: awaiting.length > 0 ? awaiting : undefined,
        waited: records.some(({ ticket }) => ticket !== undefined) || undefined,
      };
      return {
        writes: [putJson(keyOf(number), page), { key: RECORDS + sortable(number), value: encodeRecords(records) }],
        apply: () => this.#addToIndex(page, number),
      };
    };
  }

  /** Forgets the traces that cannot affect any request received at `time` or later, and that are not reopened. */
  async expire(time: number, isReopened: (traceId: string) => boolean): Promise<Change> {
    const writes: Write[] = [];
    let { oldest } = this.#index;
    for await (const { key, value } of this.#state.scan(MARKS)) {
      const [page, number] = [fromJson<Page>(value), numberIn(key)];
      if (page.time + this.#remember >= time || writes.length > MAX_WRITES_PER_COMMIT) break;
      if (number >= (this.#awaiting[0]?.page ?? Infinity) || page.ids.some(isReopened)) break;
      const prefixes = page.waited ? [...this.#prefixes, STANDING] : this.#prefixes;
      // An id that was reopened, or reused after `remember`, is also on a later page, and its keys go with that page.
      for (const [id, latest] of await this.#latestPages(prefixes.length > 0 ? page.ids : []))
        if (latest.number === number) for (const prefix of prefixes) writes.push({ key: prefix + id });
      writes.push({ key }, { key: RECORDS + sortable(number) });
      oldest = number + 1;
    }
    return {
      writes,
      apply: () => {
        this.#index.oldest = oldest;
        this.kept = this.kept.filter(({ page }) => page >= oldest);
      },
    };
  }

  #addToIndex({ ids, time, position, kept, awaiting }: Page, page: number): void {
    for (const id of ids) {
      this.#index.add(id, page);
      this.#finishing.delete(id);
    }
    if (kept) this.kept.push({ page, position: kept[0], bytes: kept[1], read: position });
    if (awaiting) this.#awaiting.push({ page, time, ids: awaiting });
  }

  /** For each of the traces that has one, the last page that it is on. */
  async #latestPages(traceIds: readonly string[]): Promise<Map<string, Page & { number: number }>> {
    const candidates = new Map<number, string[]>();
    for (const id of traceIds) for (const page of this.#index.pagesOf(id)) pushTo(candidates, page, id);
    const latest = new Map<string, Page & { number: number }>();
    for (const [number, ids] of [...candidates].sort(([a], [b]) => a - b)) {
      const [value] = await this.#state.get([keyOf(number)]);
      if (!value) continue;
      const page = { ...fromJson<Page>(value), number };
      for (const id of ids) if (page.ids.includes(id)) latest.set(id, page);
    }
    return latest;
  }
}
