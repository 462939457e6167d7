/**
 * The largest one-to-one pairing, by augmenting paths: for each item on the right, its partner's index on the left, if
 * it has one. Taking the first fit would miss pairings whenever one call fits several.
 */
export function pairUp(
  lefts: number,
  rights: number,
  fits: (left: number, right: number) => boolean,
): (number | undefined)[] {
  const partners: (number | undefined)[] = new Array(rights).fill(undefined);
  const candidates: number[][] = [];
  const place = (left: number, tried: Set<number>): boolean => {
    candidates[left] ??= [...partners.keys()].filter((right) => fits(left, right));
    const options = candidates[left];
    const taken =
      options.find((right) => partners[right] === undefined) ??
      options.find((right) => tried.size < tried.add(right).size && place(partners[right] as number, tried));
    if (taken !== undefined) partners[taken] = left;
    return taken !== undefined;
  };
  // What a failed search has tried can lead nowhere until the pairing changes.
  let tried = new Set<number>();
  for (let left = 0; left < lefts; left++) if (place(left, tried)) tried = new Set();
  return partners;
}
