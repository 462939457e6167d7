import { type Change, fromJson, putJson, type State, sortable, type Write } from '../../store/state.js';
import { PageIndex } from './page-index.js';

const MARKS = 'marks/';
const MOST_WRITES_AT_ONCE = 50_000;

/** The traces of one commit: when they were finished, and how far the intake log had been read by then. */
interface Page {
  readonly time: number;
  readonly position: number;
  readonly ids: readonly string[];
}

const keyOf = (page: number) => MARKS + sortable(page);
const numberIn = (key: string) => Number(key.slice(MARKS.length));

/**
 * The first verdict on a trace is final. This is how a late span, or a replay of the log, is kept from making a second.
 * A key for each trace would have the store write a block of its own for each, so the index of the pages is in memory.
 */
export class FinishedTraces {
  readonly #state: State;
  readonly #remember: number;
  readonly #tables: readonly string[];
  readonly #index = new PageIndex();
  #nextPage = 0;
  /** Taken from assembly, but not yet committed. */
  readonly #finishing = new Set<string>();

  /** `tables` are others that hold something under a trace's id, to be forgotten with it. */
  constructor(state: State, remember: number, tables: readonly string[] = []) {
    this.#tables = tables;
    this.#state = state;
    this.#remember = remember;
  }

  async recover(): Promise<void> {
    for await (const { key, value } of this.#state.scan(MARKS)) {
      const page = numberIn(key);
      if (this.#nextPage === 0) this.#index.oldest = page;
      this.#nextPage = page + 1;
      this.#enter(fromJson<Page>(value).ids, page);
    }
    await this.#convertFormat1();
  }

  isFinishing(traceId: string): boolean {
    return this.#finishing.has(traceId);
  }

  /** False is sure. It spares nearly every request the asking. */
  mayHave(traceId: string): boolean {
    return this.#finishing.has(traceId) || this.#index.pagesOf(traceId).length > 0;
  }

  /** Which of the traces were finished as far as this request is concerned. */
  async among(traceIds: readonly string[], request: { position: number; receivedAt: number }): Promise<Set<string>> {
    const finished = new Set(traceIds.filter((id) => this.#finishing.has(id)));
    for (const [id, { time, position }] of await this.#latestPages(traceIds))
      if (request.position < position || request.receivedAt < time + this.#remember) finished.add(id);
    return finished;
  }

  /** Takes effect at once for spans that arrive, and durably once the change is committed. */
  add(ids: readonly string[], time: number, position: number): Change {
    const page = this.#nextPage++;
    for (const id of ids) this.#finishing.add(id);
    return {
      writes: [putJson(keyOf(page), { time, position, ids } satisfies Page)],
      apply: () => this.#enter(ids, page),
    };
  }

  /** Forgets the traces that matter to no request received at `time` or later. */
  async expire(time: number): Promise<Change> {
    const hasExpired = (page: Page) => page.time + this.#remember < time;
    const writes: Write[] = [];
    let { oldest } = this.#index;
    for await (const { key, value } of this.#state.scan(MARKS)) {
      const page = fromJson<Page>(value);
      if (!hasExpired(page) || writes.length > MOST_WRITES_AT_ONCE) break;
      // A trace id that came back after `remember` has been finished again since.
      for (const [id, latest] of await this.#latestPages(this.#tables.length > 0 ? page.ids : []))
        if (hasExpired(latest)) for (const table of this.#tables) writes.push({ key: table + id });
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

  #enter(ids: readonly string[], page: number): void {
    for (const id of ids) {
      this.#index.add(id, page);
      this.#finishing.delete(id);
    }
  }

  async #convertFormat1(): Promise<void> {
    let writes: Write[] = [];
    for await (const { page, obsolete } of pagesOfFormat1(this.#state)) {
      const added = this.add(page.ids, page.time, page.position);
      // Nothing asks before recovery is over, and a commit that fails ends it.
      added.apply();
      for (const write of [...added.writes, ...obsolete]) writes.push(write);
      if (writes.length < MOST_WRITES_AT_ONCE) continue;
      await this.#state.commit(writes);
      writes = [];
    }
    if (writes.length > 0) await this.#state.commit(writes);
  }

  /** For each of the traces that has one, the last page that it is on. */
  async #latestPages(traceIds: readonly string[]): Promise<Map<string, Page>> {
    const candidates = new Map<number, string[]>();
    for (const id of traceIds)
      for (const page of this.#index.pagesOf(id)) if (!candidates.get(page)?.push(id)) candidates.set(page, [id]);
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

/** Format 1 had `[time, position]` under `finished/<id>`, and the ids of each commit under `expiry/<time>/`. */
async function* pagesOfFormat1(state: State): AsyncIterable<{ page: Page; obsolete: Write[] }> {
  for await (const { key, value } of state.scan('expiry/')) {
    const time = Number(key.split('/')[1]);
    const listed = fromJson<string[]>(value);
    const marks = (await state.get(listed.map((id) => `finished/${id}`))).map(
      (mark) => mark && fromJson<[time: number, position: number]>(mark),
    );
    // The others have been finished again since, and are on a later page.
    const ids = listed.filter((_, index) => marks[index]?.[0] === time);
    const position = marks.find((mark) => mark?.[0] === time)?.[1] ?? 0;
    yield { page: { time, position, ids }, obsolete: [{ key }, ...ids.map((id) => ({ key: `finished/${id}` }))] };
  }
}
