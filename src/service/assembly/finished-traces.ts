import { pushTo } from '../../lib/lists.js';
import { type Change, fromJson, putJson, type State, sortable, type Write } from '../../store/state.js';
import { PageIndex } from './page-index.js';

const MARKS = 'marks/';
const MAX_WRITES_PER_COMMIT = 50_000;

/** The traces of one commit: when they were finished, and how far the write-ahead log had been read by then. */
interface Page {
  readonly time: number;
  readonly position: number;
  readonly ids: readonly string[];
}

const keyOf = (page: number) => MARKS + sortable(page);
const numberIn = (key: string) => Number(key.slice(MARKS.length));

/**
 * Remembers which traces have been scored, so that neither a late span nor a replay of the log scores one twice. Each
 * commit stores one page of ids, and an index in memory finds the pages. A key for each trace would cost a disk block each.
 */
export class FinishedTraces {
  readonly #state: State;
  readonly #remember: number;
  readonly #prefixes: readonly string[];
  readonly #index = new PageIndex();
  #nextPage = 0;
  /** The traces that are closed, but whose results are not yet committed. */
  readonly #finishing = new Set<string>();

  /** `prefixes` begin the other keys that end in a trace's id. Those are deleted when the trace is forgotten. */
  constructor(state: State, remember: number, prefixes: readonly string[] = []) {
    this.#prefixes = prefixes;
    this.#state = state;
    this.#remember = remember;
  }

  async recover(): Promise<void> {
    for await (const { key, value } of this.#state.scan(MARKS)) {
      const page = numberIn(key);
      if (this.#nextPage === 0) this.#index.oldest = page;
      this.#nextPage = page + 1;
      this.#addToIndex(fromJson<Page>(value).ids, page);
    }
  }

  isFinishing(traceId: string): boolean {
    return this.#finishing.has(traceId);
  }

  /** A quick check with false positives and no false negatives. It saves nearly every request the call to `among`. */
  mayHave(traceId: string): boolean {
    return this.#finishing.has(traceId) || this.#index.pagesOf(traceId).length > 0;
  }

  /** The traces for which this request is a replay, or is late. After `remember`, the same id starts a new trace. */
  async among(traceIds: readonly string[], request: { position: number; receivedAt: number }): Promise<Set<string>> {
    const finished = new Set(traceIds.filter((id) => this.#finishing.has(id)));
    for (const [id, { time, position }] of await this.#latestPages(traceIds))
      if (request.position < position || request.receivedAt < time + this.#remember) finished.add(id);
    return finished;
  }

  /** Marks traces as finished. Arriving spans see the mark at once, and a restart sees it once the change is committed. */
  add(ids: readonly string[], time: number, position: number): Change {
    const page = this.#nextPage++;
    for (const id of ids) this.#finishing.add(id);
    return {
      writes: [putJson(keyOf(page), { time, position, ids } satisfies Page)],
      apply: () => this.#addToIndex(ids, page),
    };
  }

  /** Forgets the traces that cannot affect any request received at `time` or later. */
  async expire(time: number): Promise<Change> {
    const hasExpired = (page: Page) => page.time + this.#remember < time;
    const writes: Write[] = [];
    let { oldest } = this.#index;
    for await (const { key, value } of this.#state.scan(MARKS)) {
      const page = fromJson<Page>(value);
      if (!hasExpired(page) || writes.length > MAX_WRITES_PER_COMMIT) break;
      // An id that was reused after `remember` is also on a later page, and its keys belong to that later trace.
      for (const [id, latest] of await this.#latestPages(this.#prefixes.length > 0 ? page.ids : []))
        if (hasExpired(latest)) for (const prefix of this.#prefixes) writes.push({ key: prefix + id });
      writes.push({ key });
      oldest = numberIn(key) + 1;
    }
    return {
      writes,
      apply: () => {
        this.#index.oldest = oldest;
      },
    };
  }

  #addToIndex(ids: readonly string[], page: number): void {
    for (const id of ids) {
      this.#index.add(id, page);
      this.#finishing.delete(id);
    }
  }

  /** For each of the traces that has one, the last page that it is on. */
  async #latestPages(traceIds: readonly string[]): Promise<Map<string, Page>> {
    const candidates = new Map<number, string[]>();
    for (const id of traceIds) for (const page of this.#index.pagesOf(id)) pushTo(candidates, page, id);
    const latest = new Map<string, Page>();
    for (const [number, ids] of [...candidates].sort(([a], [b]) => a - b)) {
      const [value] = await this.#state.get([keyOf(number)]);
      if (!value) continue;
      const page = fromJson<Page>(value);
      for (const id of ids) if (page.ids.includes(id)) latest.set(id, page);
    }
    return latest;
  }
}
