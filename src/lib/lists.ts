/** Never changes a list of fewer than two, so those can be shared. A `push` reserves room for seventeen, and most stay at one. */
export function appended<Item>(list: Item[], item: Item): Item[] {
  if (list.length < 2) return list.length === 0 ? [item] : [list[0] as Item, item];
  list.push(item);
  return list;
}

/** How many problems a person will read. */
export const MAX_PROBLEMS = 20;

/** The first of some lines, and then a count of the rest. Give `total` if they were not all kept. */
export function abridged(lines: readonly string[], most = MAX_PROBLEMS, total = lines.length): string[] {
  return total > most ? [...lines.slice(0, most), `and ${total - most} more`] : [...lines];
}
