import { parseExactly, stringifyJson } from '../lib/exact-json.js';

export interface KeyValue {
  readonly key: string;
  readonly value: Buffer;
}

/** A missing `value` deletes the key. */
export interface Write {
  readonly key: string;
  readonly value?: Buffer;
}

/** One part of a transaction: its writes, and the update of in-memory state that follows once they are committed. */
export interface Change {
  readonly writes: readonly Write[];
  apply?(): void;
}

/** Joins changes into one. `then` runs after they have all been applied. */
export function combine(changes: readonly Change[], then?: () => void): Required<Change> {
  return {
    writes: changes.flatMap(({ writes }) => writes),
    apply() {
      for (const change of changes) change.apply?.();
      then?.();
    },
  };
}

/** Commits the changes in one transaction, and then applies them. */
export async function commitChanges(state: Pick<State, 'commit'>, changes: readonly Change[]): Promise<void> {
  const { writes, apply } = combine(changes);
  await state.commit(writes);
  apply();
}

/**
 * The state store: an ordered key-value store for everything durable except the write-ahead log. It offers only the two
 * kinds of write that NATS can also offer, an atomic commit and a compare-and-swap of one key.
 * A key starts with the name of its table, as `docs/storage.md` lists them.
 */
export interface State {
  /** In a cluster, aborts when this process has lost the partition, so that no commit can succeed any more. */
  readonly ended?: AbortSignal;
  get(keys: readonly string[]): Promise<(Buffer | undefined)[]>;
  /** The entries whose keys start with `prefix`, in order. Commits made meanwhile may or may not be seen. */
  scan(prefix: string): AsyncIterable<KeyValue>;
  /** Makes all of the writes or none. Resolves once they would survive a crash. */
  commit(writes: readonly Write[]): Promise<void>;
  /** Sets the key only if it still holds `expected`, or is still absent. An undefined `value` deletes the key. */
  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer | undefined): Promise<boolean>;
  close(): Promise<void>;
}

/** Undefined stands for a key that is absent. */
export function isSameValue(a: Buffer | undefined, b: Buffer | undefined): boolean {
  return a && b ? a.equals(b) : a === b;
}

export function putJson(key: string, value: unknown): Write {
  return { key, value: Buffer.from(stringifyJson(value)) };
}

/**
 * Reads a record of evalcol's own, in which every number is a double. The type is not checked, because only evalcol
 * writes the store, and the directory's format version is checked on opening.
 */
export function fromJson<Value>(value: Buffer): Value {
  return JSON.parse(value.toString()) as Value;
}

/** Like `fromJson`, for a record that holds users' data, whose integers must keep their digits. */
export function fromExactJson<Value>(value: Buffer): Value {
  return parseExactly(value.toString()) as Value;
}

/** A whole number as text that sorts as the number does. */
export function sortable(number: number): string {
  return String(Math.floor(number)).padStart(16, '0');
}
