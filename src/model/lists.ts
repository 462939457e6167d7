/** Never changes an empty list. The first `push` reserves room for seventeen, and most lists that are kept stay at one. */
export function appended<Item>(list: Item[], item: Item): Item[] {
  if (list.length === 0) return [item];
  list.push(item);
  return list;
}
