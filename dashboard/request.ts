import { parseExactly } from '../src/lib/exact-json.js';

const TOKEN_KEY = 'evalcol.token';
const TIMEOUT_MS = 10_000;

export type Problem =
  | { readonly kind: 'unreachable' }
  | { readonly kind: 'unauthorized'; readonly hadToken: boolean }
  | { readonly kind: 'not_found' | 'failed'; readonly message: string };

export type ApiResult<Data> = { readonly data: Data } | { readonly problem: Problem };

/** Saves the token for this tab only. It is never put in a URL, because URLs get shared. */
export function saveToken(token: string): void {
  sessionStorage.setItem(TOKEN_KEY, token);
}

function savedToken(): string | null {
  try {
    return sessionStorage.getItem(TOKEN_KEY);
  } catch {
    // A browser that blocks storage can still show a service that has no token.
    return null;
  }
}

async function problemOf(response: Response, hadToken: boolean): Promise<Problem> {
  if (response.status === 401) return { kind: 'unauthorized', hadToken };
  const body: { error?: unknown } | null = await response.json().catch(() => null);
  // A reply without an `error` field came from a proxy, not from evalcol.
  if (typeof body?.error !== 'string') return { kind: 'unreachable' };
  return { kind: response.status === 404 ? 'not_found' : 'failed', message: body.error };
}

/** Calls the admin API at a URL relative to the page. */
export async function request<Data>(path: string): Promise<ApiResult<Data>> {
  const token = savedToken();
  try {
    const response = await fetch(`api/${path}`, {
      headers: token ? { authorization: `Bearer ${token}` } : {},
      cache: 'no-store',
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    return response.ok
      ? { data: parseExactly(await response.text()) as Data }
      : { problem: await problemOf(response, token !== null) };
  } catch {
    return { problem: { kind: 'unreachable' } };
  }
}
