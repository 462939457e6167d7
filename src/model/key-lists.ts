// One instrumentation writes the same keys in the same order on span after span. Spans with equal keys therefore share
// one list, and whatever depends on the keys alone is worked out once for each list.

export type KeyList = readonly string[];

/** Keys come from traffic, so the table is cleared when its lists hold about this many keys. */
const CAPACITY = 200_000;
/** The most lists that are kept under one hash. */
const MAX_COLLISIONS = 8;

const byHash = new Map<number, KeyList[]>();
let size = 0;

/** Returns the shared list that equals `keys`. The caller may reuse its own array afterwards. */
export function sharedKeyList(keys: KeyList): KeyList {
  let hash = 0;
  for (const key of keys) hash = mix(hash, key === '' ? 0 : (key.length << 16) | key.charCodeAt(key.length - 1));
  const alike = byHash.get(hash) ?? [];
  for (const list of alike) if (list.length === keys.length && list.every((key, at) => key === keys[at])) return list;

  const list = [...keys];
  const weight = list.reduce((sum, key) => sum + 1 + key.length / 100, 1);
  if (weight > CAPACITY / 10) return list;
  if (size > CAPACITY) {
    byHash.clear();
    size = 0;
  }
  size += weight;
  byHash.set(hash, [list, ...alike.slice(0, MAX_COLLISIONS - 1)]);
  return list;
}

/** Adds a number to a hash. The result is small enough for V8 to keep it off the heap. */
export function mix(hash: number, number: number): number {
  return Math.imul(hash ^ (hash >>> 15) ^ number, 0x2c1b3c6d) >> 2;
}

/** Caches the result of `compute` for each list, for as long as the list is in use. */
export function perKeyList<Value extends object>(compute: (keys: KeyList) => Value): (keys: KeyList) => Value {
  const known = new WeakMap<KeyList, Value>();
  return (keys) => {
    let value = known.get(keys);
    if (!value) {
      value = compute(keys);
      known.set(keys, value);
    }
    return value;
  };
}

/** Finds the keys of a list that `meaningOf` knows, each with its index. */
export function keyFinder<Meaning>(meaningOf: (key: string) => Meaning | undefined) {
  return perKeyList((keys) =>
    keys.flatMap((key, index) => {
      const meaning = meaningOf(key);
      return meaning === undefined ? [] : [{ index, meaning }];
    }),
  );
}
