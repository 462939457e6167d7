import type { SavedResult } from '../saved-result.js';
import { KeyIndex } from '../statistics/key-index.js';
import { Counts, PagedArray } from '../statistics/paged-array.js';

export type PairBy = 'id' | 'case_id';

/** Maps a row's id to its slot: a number that the row shares with its counterpart in the other result. */
type SlotOf = (rowId: string) => number;

/** Two results whose rows are paired. */
export interface Slots {
  readonly baseline: { readonly result: SavedResult; readonly slotOf: SlotOf };
  readonly current: Slots['baseline'];
  /** Returns the number of slots assigned so far. */
  size(): number;
}

export function slotsOf(baseline: SavedResult, current: SavedResult, by: PairBy): Slots {
  const shared = new KeyIndex();
  const byId: SlotOf = (rowId) => shared.add(`id ${rowId}`);
  /** The nth row of a case pairs with its nth row in the other result. Sessions and rows with no case pair by id. */
  const byCase = (result: SavedResult): SlotOf => {
    const [ids, slots, repeats] = [new KeyIndex(), new PagedArray(Uint32Array), new Counts()];
    for (const { id, case_id } of result.rows()) {
      if (case_id === null) continue;
      const first = shared.add(`case 1 ${case_id}`);
      slots.set(ids.add(id), shared.add(`case ${repeats.increment(first)} ${case_id}`));
    }
    return (rowId) => {
      const known = ids.find(rowId);
      return known === undefined ? byId(rowId) : slots.get(known);
    };
  };
  const side = (result: SavedResult) => ({ result, slotOf: by === 'id' ? byId : byCase(result) });
  return { baseline: side(baseline), current: side(current), size: () => shared.size };
}
