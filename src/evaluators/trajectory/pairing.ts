/**
 * Finds a maximum bipartite matching by augmenting paths. Returns, for each right index, its left partner or undefined.
 * A greedy first match would miss pairings whenever one call matches several.
 */
export function pairUp(
  lefts: number,
  rights: number,
  fits: (left: number, right: number) => boolean,
): (number | undefined)[] {
  const partners: (number | undefined)[] = new Array(rights).fill(undefined);
  const candidates: number[][] = [];
  const augment = (left: number, visited: Set<number>): boolean => {
    candidates[left] ??= [...partners.keys()].filter((right) => fits(left, right));
    const options = candidates[left];
    const canFree = (right: number) => !visited.has(right) && augment(partners[right] as number, visited.add(right));
    const taken = options.find((right) => partners[right] === undefined) ?? options.find(canFree);
    if (taken !== undefined) partners[taken] = left;
    return taken !== undefined;
  };
  // The nodes that a failed search visited stay dead ends until the matching changes, so they are kept.
  let visited = new Set<number>();
  for (let left = 0; left < lefts; left++) if (augment(left, visited)) visited = new Set();
  return partners;
}
