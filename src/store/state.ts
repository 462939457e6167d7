export interface KeyValue {
  readonly key: string;
  readonly value: Buffer;
}

/** A missing `value` deletes the key. */
export interface Write {
  readonly key: string;
  readonly value?: Buffer;
}

/** Writes to commit, and what to change in memory once they are. */
export interface Change {
  readonly writes: readonly Write[];
  apply(): void;
}

/**
 * Everything durable but the intake log: ordered keys, and only the two kinds of write that a cluster can also give.
 * A key starts with the name of its table, as `docs/storage.md` lists them.
 */
export interface State {
  /** For a state that another process can take over: aborts once no commit will ever succeed again. */
  readonly ended?: AbortSignal;
  get(keys: readonly string[]): Promise<(Buffer | undefined)[]>;
  /** The entries whose keys start with `prefix`, in order. Commits made meanwhile may or may not be seen. */
  scan(prefix: string): AsyncIterable<KeyValue>;
  /** All of the writes or none. Resolves once they would survive a crash. */
  commit(writes: readonly Write[]): Promise<void>;
  /** Sets the key only if it still holds `expected`, or is still absent. */
  compareAndSwap(key: string, expected: Buffer | undefined, value: Buffer): Promise<boolean>;
  close(): Promise<void>;
}

/** Undefined is a key that is absent. */
export function isSameValue(a: Buffer | undefined, b: Buffer | undefined): boolean {
  return a && b ? a.equals(b) : a === b;
}

export function putJson(key: string, value: unknown): Write {
  return { key, value: Buffer.from(JSON.stringify(value)) };
}

/** Trusts the type: only evalcol writes the store, and the directory's format version is checked on opening. */
export function fromJson<Value>(value: Buffer): Value {
  return JSON.parse(value.toString()) as Value;
}

/** A whole number as text that sorts as the number does. */
export function sortable(number: number): string {
  return String(Math.floor(number)).padStart(16, '0');
}
