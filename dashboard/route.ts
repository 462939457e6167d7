import { useEffect, useState } from 'preact/hooks';

export const WINDOWS = { '15m': '15 minutes', '1h': 'hour', '24h': '24 hours' } as const;
export type TimeWindow = keyof typeof WINDOWS;

const TRACE_QUERY_KEYS = ['failing', 'service', 'session', 'cursor'] as const;
export type TraceQuery = Readonly<Partial<Record<(typeof TRACE_QUERY_KEYS)[number], string>>>;

/** All that a view depends on is in the URL's hash, so that any view can be shared. */
export type Route =
  | { readonly page: 'overview'; readonly window: TimeWindow }
  | { readonly page: 'traces'; readonly query: TraceQuery }
  | { readonly page: 'trace'; readonly id: string };

/** Returns the query with its leading `?`, or an empty string. Empty values are left out. */
export function queryString(values: Readonly<Record<string, string | undefined>>): string {
  const query = new URLSearchParams(Object.entries(values).flatMap(([key, value]) => (value ? [[key, value]] : [])));
  return query.size > 0 ? `?${query}` : '';
}

export const overviewLink = (window?: string) => `#/${queryString({ window })}`;
export const tracesLink = (query: TraceQuery = {}) => `#/traces${queryString(query)}`;
export const traceLink = (id: string) => `#/traces/${encodeURIComponent(id)}`;

export function navigate(link: string): void {
  location.hash = link;
}

const isWindow = (text: string): text is TimeWindow => Object.hasOwn(WINDOWS, text);

function parseRoute(hash: string): Route {
  const [, path = '', search] = /^#?([^?]*)(.*)$/.exec(hash) ?? [];
  const [, page, id] = path.split('/');
  const values = new URLSearchParams(search);
  if (page === 'traces' && id) return { page: 'trace', id };
  if (page === 'traces')
    return { page, query: Object.fromEntries(TRACE_QUERY_KEYS.map((key) => [key, values.get(key) ?? ''])) };
  const window = values.get('window') ?? '';
  return { page: 'overview', window: isWindow(window) ? window : '15m' };
}

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    follow();
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  return parseRoute(hash);
}
