import type { Api, Query } from '../http/api.js';
import { SetupError } from '../lib/errors.js';
import { asList, dig, type Fields, isFields } from '../lib/json.js';
import { addIfNew } from '../lib/lists.js';
import { suggest } from '../lib/suggest.js';

/** The server's pages do not form one complete list. */
export class IncompleteExport extends SetupError {
  override readonly name = 'IncompleteExport';

  constructor(cause: string, records: number) {
    super(`The export is incomplete after ${records} record(s): ${cause}`);
  }
}

type PagePosition = string | number | undefined;
type FoundItem = Fields & { id: string };

export interface Page {
  readonly items: unknown;
  /** The position of the next page, or undefined on the last page. */
  readonly next: PagePosition;
  /** How many items the server says there are. */
  readonly total?: number;
}

interface Paging {
  /** The query parameters for a page's position and size. */
  readonly position: 'cursor' | 'page' | 'offset';
  readonly size: 'limit' | 'page_size';
  readonly first?: number;
  /** Whether each page starts at the previous page's last item. Without a total, only that reveals deletions. */
  readonly overlaps?: boolean;
  /** Returns the page, or a string that says what is wrong with it. */
  read(body: unknown, at: PagePosition, size: number): Page | string;
}

const MALFORMED = 'a page is malformed. Check the endpoint';
const SHIFTED = 'items were deleted meanwhile, which shifts the pages. Run it again';

/** A short or empty page is not the last. Only a missing cursor ends the list. */
function cursorPage(items: unknown, cursor: unknown): Page | string {
  return cursor == null || typeof cursor === 'string' ? { items, next: cursor || undefined } : MALFORMED;
}

export const PAGINGS = {
  /** Langfuse's newer routes. */
  cursor: {
    position: 'cursor',
    size: 'limit',
    read(body) {
      const meta = dig(body, 'meta');
      return isFields(meta) && !('totalPages' in meta) ? cursorPage(dig(body, 'data'), meta.cursor) : MALFORMED;
    },
  },
  /** Langfuse's older routes. */
  page: {
    position: 'page',
    size: 'limit',
    first: 1,
    read(body, at) {
      const counts = ['page', 'totalPages', 'totalItems'].map((key) => dig(body, 'meta', key));
      if (!counts.every((count) => Number.isSafeInteger(count) && Number(count) >= 0)) return MALFORMED;
      const [page, pages, total] = counts as [number, number, number];
      if (page !== at) return `page ${at} was asked for, and page ${page} came`;
      const items = dig(body, 'data');
      if (page < pages && asList(items)?.length === 0) return `page ${page} of ${pages} is empty`;
      return { items, next: page < pages ? page + 1 : undefined, total };
    },
  },
  /** LangSmith's v1 routes, which return a bare list. */
  offset: {
    position: 'offset',
    size: 'limit',
    first: 0,
    overlaps: true,
    read(items, at, size) {
      const length = asList(items)?.length ?? 0;
      return { items, next: length < size ? undefined : Number(at) + Math.max(1, length - 1) };
    },
  },
  /** LangSmith's newer routes. */
  nextCursor: {
    position: 'cursor',
    size: 'page_size',
    read: (body) => cursorPage(dig(body, 'items') ?? dig(body, 'data') ?? body, dig(body, 'next_cursor')),
  },
} as const satisfies Record<string, Paging>;

/** How one list route is paged, and which filters it accepts. */
export interface Listing {
  readonly paging: Paging;
  /** Filters are checked here, because both platforms ignore an unknown filter and return everything. */
  readonly filters: readonly string[];
  /** The filters that take a comma-separated list. For the others, a list repeats the query parameter. */
  readonly joined?: readonly string[];
  readonly required?: readonly string[];
  /** Maps a filter to another filter that it requires. */
  readonly needs?: Readonly<Record<string, string>>;
  /** When `filter` is present, the server ignores every other filter that is not in `except`. */
  readonly overriding?: { readonly filter: string; readonly except: readonly string[] };
  readonly defaults?: Query;
  /** The default is 100. */
  readonly maxPageSize?: number;
}

/** Yields every item, fetching one page at a time. An invalid query throws before any request is sent. */
export function paginate(api: Api, path: string, listing: Listing, given: Query = {}): AsyncIterable<Fields> {
  return fetchPages(api, path, listing.paging, queryFor(listing, given));
}

function queryFor(listing: Listing, given: Query): Query {
  const { paging, filters, joined = [], required = [], needs = {}, overriding, defaults, maxPageSize = 100 } = listing;
  const defined = Object.entries(given).filter(([, value]) => value !== undefined);
  const { limit = maxPageSize, ...rest } = Object.fromEntries(defined);
  const query: Record<string, Query[string]> = { ...defaults, ...rest };
  for (const [key, value] of Object.entries(query)) {
    if (['cursor', 'page', 'offset'].includes(key)) {
      if (key !== paging.position) throw new SetupError(`This list is paged by ${paging.position}, not by ${key}`);
      if (paging.first !== undefined) query[key] = wholeNumber(key, value, paging.first, Infinity);
    } else if (!filters.includes(key))
      throw new SetupError(`Unknown filter "${key}". ${suggest(key, filters, 'Filters')}`);
    if (String(value) === '') throw new SetupError(`"${key}" is empty, and the server would take it as no filter`);
    if (needs[key] && !(needs[key] in query)) throw new SetupError(`"${key}" needs "${needs[key]}"`);
    const isOverridden = overriding && overriding.filter in query && key !== overriding.filter;
    if (isOverridden && key !== paging.position && !overriding.except.includes(key))
      throw new SetupError(`"${overriding.filter}" overrides "${key}". Put that condition in it`);
    if (joined.includes(key)) query[key] = String(value);
  }
  for (const key of required) if (!(key in query)) throw new SetupError(`"${key}" is required for this list`);
  return { ...query, [paging.size]: wholeNumber('limit', limit, 1, maxPageSize) };
}

function wholeNumber(key: string, given: unknown, min: number, max: number): number {
  const value = Number(given);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new SetupError(`"${key}" must be a whole number from ${min}${max < Infinity ? ` to ${max}` : ''}`);
}

async function* fetchPages(api: Api, path: string, paging: Paging, query: Query): AsyncIterable<Fields> {
  const size = Number(query[paging.size]);
  const start = (query[paging.position] as PagePosition) ?? paging.first;
  const visited = new Set<PagePosition>();
  /** Numbered pages shift when an item is added during the export, and then repeat an item. */
  const seen = new Set<unknown>();
  const isNew = (item: Fields) => addIfNew(seen, item.id ?? item.name ?? item);
  const totals: number[] = [];
  let count = 0;
  for (let at = start; ; ) {
    if (!addIfNew(visited, at)) throw new IncompleteExport('the server gave a cursor twice', count);
    const page = paging.read(await api.get(path, { ...query, [paging.position]: at }), at, size);
    if (typeof page === 'string') throw new IncompleteExport(page, count);
    const items = asList(page.items);
    if (!items?.every(isFields)) throw new IncompleteExport(MALFORMED, count);
    if (page.total !== undefined) {
      if (page.total < (totals.at(-1) ?? 0)) throw new IncompleteExport(SHIFTED, count);
      totals.push(page.total);
    }

    const unseen = paging.position === 'cursor' ? items : items.filter(isNew);
    if (paging.overlaps && size > 1 && count > 0 && unseen[0] === items[0]) throw new IncompleteExport(SHIFTED, count);
    if (unseen.length === 0 && items.length >= size) throw new IncompleteExport('the server gave a page twice', count);
    yield* unseen;
    count += unseen.length;
    if (page.next === undefined) break;
    at = page.next;
  }
  const [expectedTotal] = totals;
  if (expectedTotal !== undefined && count < expectedTotal - (Number(start) - 1) * size)
    throw new IncompleteExport(`the server said that there are ${expectedTotal}`, count);
}

export async function findIn(items: AsyncIterable<Fields>, name: string): Promise<FoundItem | undefined> {
  for await (const item of items) if (item.name === name) return { ...item, id: String(item.id) };
  return undefined;
}
