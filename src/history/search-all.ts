import type { Found, Query, Results } from './search.js';

/** Searches every partition's history, newest first. The cursor has a part for each, which is empty once that is exhausted. */
export async function searchAll(
  histories: readonly { search(query: Query): Promise<Results> }[],
  query: Query,
): Promise<Results> {
  const cursors = query.cursor?.split('.');
  const all = await Promise.all(
    histories.map((history, index): Promise<Results> | Results =>
      cursors && !cursors[index] ? { found: [], cursor: null } : history.search({ ...query, cursor: cursors?.[index] }),
    ),
  );
  const found: Found[] = [];
  const timeOf = (results: Results) => results.found[0]?.at ?? -Infinity;
  while (found.length < query.limit) {
    const next = all.reduce((newest, each) => (timeOf(each) > timeOf(newest) ? each : newest)).found.shift();
    if (!next) break;
    found.push(next);
  }
  const rest = all.map((results) => results.found[0]?.cursor ?? results.cursor ?? '');
  return { found, cursor: rest.some(Boolean) ? rest.join('.') : null };
}
