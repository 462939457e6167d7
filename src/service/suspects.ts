import { fromJson, putJson } from '../store/state.js';
import type { OpenTrace } from './assembly/open-trace.js';
import type { Workspace } from './workspace.js';

const KEY = 'suspects';
/** One in a batch and three alone. Fewer would let kills from outside condemn a sound trace. */
const MOST_CRASHES = 4;

/**
 * Finds a trace that crashes the process each time. Work on traces that were recovered at the start is noted on disk
 * before it begins, so that the next start knows which were in hand. Those are then taken one at a time.
 */
export class Suspects {
  readonly #space: Workspace;
  /** By trace id: how many processes died with it in hand. */
  readonly #crashes = new Map<string, number>();
  #recoveredAt = -1;

  constructor(space: Workspace) {
    this.#space = space;
  }

  /** Gives the open traces that have had their last chance. Reading one may itself be what crashes. */
  async recover(): Promise<{ trace: OpenTrace; isReadable: boolean }[]> {
    const { storage, assembly, uptime } = this.#space;
    if (assembly.size > 0) this.#recoveredAt = uptime.now();
    const [stored] = await storage.state.get([KEY]);
    return (stored ? fromJson<[string, number][]>(stored) : []).flatMap(([id, crashes]) => {
      const trace = assembly.find(id)?.trace;
      if (trace) this.#crashes.set(id, crashes);
      return trace && crashes >= MOST_CRASHES ? { trace, isReadable: crashes === MOST_CRASHES } : [];
    });
  }

  /** The items up to the first suspect, or that one alone. */
  *apart<Item>(items: Iterable<Item>, traceOf: (item: Item) => OpenTrace): Iterable<Item> {
    let isFirst = true;
    for (const item of items) {
      const isSuspect = this.#crashes.size > 0 && this.#crashes.has(traceOf(item).id);
      if (isFirst || !isSuspect) yield item;
      if (isSuspect) return;
      isFirst = false;
    }
  }

  /** A crash during `work` counts against the traces. */
  async watch(traces: readonly OpenTrace[], work: () => Promise<void>): Promise<void> {
    const recovered = traces.filter(({ firstSeen }) => firstSeen <= this.#recoveredAt);
    if (recovered.length === 0) return work();
    await this.#save(new Map([...this.#crashes, ...recovered.map(({ id }) => this.#oneMore(id))]));
    await work();
    for (const { id } of recovered) if (!this.#space.assembly.has(id)) this.#crashes.delete(id);
    await this.#save(this.#crashes);
  }

  #oneMore(id: string): [string, number] {
    return [id, (this.#crashes.get(id) ?? 0) + 1];
  }

  #save(crashes: ReadonlyMap<string, number>): Promise<void> {
    const writes = [crashes.size > 0 ? putJson(KEY, [...crashes]) : { key: KEY }];
    return this.#space.committer.commit([{ writes, apply() {} }]);
  }
}
