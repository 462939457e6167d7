/**
 * Appends an item, and returns the list to use from then on. A list of fewer than two items is copied, not changed, so
 * callers may share such lists. That also saves memory: `push` reserves room for seventeen items, and most stay at one.
 */
export function appended<Item>(list: Item[], item: Item): Item[] {
  if (list.length < 2) return list.length === 0 ? [item] : [list[0] as Item, item];
  list.push(item);
  return list;
}

/** Appends a value to the list that a map holds under `key`, starting that list if need be. */
export function pushTo<Key, Value>(map: Map<Key, Value[]>, key: Key, value: Value): void {
  const list = map.get(key);
  if (list) list.push(value);
  else map.set(key, [value]);
}

/** `Map.groupBy`, which Node 20 lacks. */
export function groupBy<Key, Item>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) pushTo(groups, keyOf(item), item);
  return groups;
}

/** Adds a value to a set, and returns true if the set did not have it. */
export function addIfNew<Value>(set: Set<Value>, value: Value): boolean {
  return set.size < set.add(value).size;
}

export function sumOf<Item>(items: Iterable<Item>, amountOf: (item: Item) => number): number {
  let sum = 0;
  for (const item of items) sum += amountOf(item);
  return sum;
}

/** The most problems that one message lists. */
export const MAX_PROBLEMS = 20;

/** Returns the first `max` lines, and a line that counts the rest. Pass `total` if `lines` is not all of them. */
export function abridged(lines: readonly string[], max = MAX_PROBLEMS, total = lines.length): string[] {
  return total > max ? [...lines.slice(0, max), `and ${total - max} more`] : [...lines];
}
