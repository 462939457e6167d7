import { fromJson, putJson, type State, sortable, type Write } from '../state.js';

const MAX_WRITES_PER_COMMIT = 50_000;

/**
 * Format 1 to 2. Format 1 stored `[time, position]` under `finished/<trace id>`, and listed the ids of each commit under
 * `expiry/<time>/`. Format 2 stores one page for each commit, under `marks/<number>`.
 */
export async function migrateFinishedTraces(state: State): Promise<void> {
  let nextPage: number | undefined;
  let writes: Write[] = [];
  for await (const { key, value } of state.scan('expiry/')) {
    const time = Number(key.split('/')[1]);
    const listed = fromJson<string[]>(value);
    const stored = await state.get(listed.map((id) => `finished/${id}`));
    const marks = stored.map((mark) => mark && fromJson<[time: number, position: number]>(mark));
    // An id whose mark has another time was finished again later, and belongs on that later page.
    const ids = listed.filter((_, index) => marks[index]?.[0] === time);
    const position = marks.find((mark) => mark?.[0] === time)?.[1] ?? 0;

    nextPage ??= await firstFreePage(state);
    writes.push(putJson(`marks/${sortable(nextPage++)}`, { time, position, ids }), { key });
    for (const id of ids) writes.push({ key: `finished/${id}` });
    if (writes.length < MAX_WRITES_PER_COMMIT) continue;
    await state.commit(writes);
    writes = [];
  }
  if (writes.length > 0) await state.commit(writes);
}

async function firstFreePage(state: State): Promise<number> {
  let page = 0;
  for await (const { key } of state.scan('marks/')) page = Number(key.slice('marks/'.length)) + 1;
  return page;
}
