import type { Change, State } from './state.js';

/** What stays in memory of a queued value. The queue's user adds the fields that it needs. */
export interface QueueEntry {
  /** The end of the entry's key. Names must sort in queue order, because a restart restores that order from them. */
  readonly name: string;
  readonly bytes: number;
  /** How many records the value holds, if not one. */
  readonly records?: number;
}

/**
 * A durable first-in, first-out queue under one prefix of the state store. Values stay on disk, and only their entries
 * are in memory. Adding and removing return changes, so that they can commit in the same transaction as other writes.
 *
 * An entry is `ready` or `held`. A held entry is out of line, for instance while a worker has it. Holding is not
 * stored, so every entry is ready after a restart.
 */
export class DiskQueue<Entry extends QueueEntry> {
  /** These two count the committed entries, ready and held. */
  bytes = 0;
  records = 0;
  readonly #state: Pick<State, 'get' | 'scan'>;
  readonly #prefix: string;
  readonly #ready = new Map<string, Entry>();
  readonly #held = new Map<string, Entry>();

  constructor(state: Pick<State, 'get' | 'scan'>, prefix: string) {
    this.#state = state;
    this.#prefix = prefix;
  }

  /** By name, oldest first. */
  get ready(): ReadonlyMap<string, Entry> {
    return this.#ready;
  }

  get held(): ReadonlyMap<string, Entry> {
    return this.#held;
  }

  /** The oldest entry that is ready. */
  get front(): Entry | undefined {
    return this.#ready.values().next().value;
  }

  /** Rebuilds the entries from what an earlier process stored. */
  async recover(toEntry: (name: string, value: Buffer) => Entry): Promise<void> {
    for await (const { key, value } of this.#state.scan(this.#prefix))
      this.#insert(toEntry(key.slice(this.#prefix.length), value));
  }

  /** Appends a value. If a ready entry has the same name, the value replaces that one in its place. */
  add(entry: Entry, value: Buffer): Change {
    return { writes: [{ key: this.#prefix + entry.name, value }], apply: () => this.#insert(entry) };
  }

  remove({ name }: Entry): Change {
    return {
      writes: [{ key: this.#prefix + name }],
      apply: () => {
        this.#count(this.#ready.get(name) ?? this.#held.get(name), -1);
        this.#ready.delete(name);
        this.#held.delete(name);
      },
    };
  }

  /** A value is undefined if its entry has been removed meanwhile. */
  read(entries: readonly Entry[]): Promise<(Buffer | undefined)[]> {
    return this.#state.get(entries.map(({ name }) => this.#prefix + name));
  }

  hold(entry: Entry): void {
    if (this.#ready.delete(entry.name)) this.#held.set(entry.name, entry);
  }

  /** Puts a held entry at the back of the line. */
  release(entry: Entry): void {
    if (this.#held.delete(entry.name)) this.#ready.set(entry.name, entry);
  }

  #insert(entry: Entry): void {
    this.#count(this.#ready.get(entry.name), -1);
    this.#count(entry, 1);
    this.#ready.set(entry.name, entry);
  }

  #count(entry: Entry | undefined, sign: 1 | -1): void {
    if (!entry) return;
    this.bytes += sign * entry.bytes;
    this.records += sign * (entry.records ?? 1);
  }
}
