import type { Clock } from './clock.js';
import { sameJson } from './json.js';

/** Caches the result of `compute` for each key. Keys come from traffic, so the cache is cleared when it is full. */
export function memoize<Value>(compute: (key: string) => Value, capacity = 10_000): (key: string) => Value {
  const known = new Map<string, Value>();
  return (key) => {
    const found = known.get(key);
    if (found !== undefined || known.has(key)) return found as Value;
    const value = compute(key);
    if (known.size >= capacity) known.clear();
    if (key.length <= 512) known.set(key, value);
    return value;
  };
}

/** Caches only the last result, comparing keys as JSON. Callers must not change a key or a result afterwards. */
export function memoizeLast<Key, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  let last: { readonly key: Key; readonly value: Value } | undefined;
  return (key) => {
    if (!last || !sameJson(key, last.key)) last = { key, value: compute(key) };
    return last.value;
  };
}

/** Computes a value on first use. */
export function lazy<Value>(compute: () => Value): () => Value {
  let result: { readonly value: Value } | undefined;
  return () => {
    result ??= { value: compute() };
    return result.value;
  };
}

/** Caches asynchronous look-ups, including those in flight. Each caller gives a maximum age. Failures are not cached. */
export function recent<Value>(clock: Clock, lookUp: (key: string) => Promise<Value>, capacity = 1000) {
  const known = new Map<string, { readonly at: number; readonly value: Promise<Value> }>();
  return (key: string, maxAge: number): Promise<Value> => {
    const found = known.get(key);
    if (found && clock.now() - found.at < maxAge) return found.value;
    if (known.size >= capacity) known.clear();
    const value = lookUp(key);
    known.set(key, { at: clock.now(), value });
    value.catch(() => known.delete(key));
    return value;
  };
}

const SOURCES = Symbol('lazy fields');
type Sources<Lazy> = { readonly [Name in keyof Lazy]: () => Lazy[Name] };

/** All objects share one getter for each name, because V8 deoptimizes objects whose getters differ. */
const descriptorOf = memoize(
  (name): PropertyDescriptor => ({
    enumerable: true,
    get(this: { [SOURCES]: Sources<Record<string, unknown>> }) {
      return this[SOURCES][name]?.();
    },
  }),
);

/** Adds fields that are computed when read. They are own and enumerable, so spreading and JSON both see them. */
export function withLazyFields<Eager extends object, Lazy>(fields: Eager, sources: Sources<Lazy>): Eager & Lazy {
  return lazyFields<Lazy>(Object.keys(sources) as (keyof Lazy & string)[])(fields, sources);
}

/** `withLazyFields` for the hot path. The names are fixed once, so the sources can be class methods and not closures. */
export function lazyFields<Lazy>(names: readonly (keyof Lazy & string)[]) {
  const descriptors = names.map((name) => ({ name, descriptor: descriptorOf(name) }));
  return <Eager extends object>(fields: Eager, sources: Sources<Lazy>): Eager & Lazy => {
    Object.defineProperty(fields, SOURCES, { value: sources });
    for (const { name, descriptor } of descriptors) Object.defineProperty(fields, name, descriptor);
    return fields as Eager & Lazy;
  };
}
