import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback } from '../component/settings.js';

/**
 * What a route requires. `probe` routes are open to everyone. `page` routes serve the dashboard's files, which hold no
 * data. `data` routes need the configured token, if there is one. `owner` routes always need a token.
 */
export type AccessLevel = 'probe' | 'page' | 'data' | 'owner';

export const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

const digest = (text: string) => hash('sha256', text, 'buffer');

/** Returns a function that says why a request is refused, if it is. `localToken` is the one in `admin.json`. */
export function createAuthorizer(localToken: string, token: string | undefined) {
  const accepted = [localToken, ...(token === undefined ? [] : [token])].map(digest);
  return (
    access: AccessLevel,
    method: string,
    headers: IncomingHttpHeaders,
  ): { code: 401 | 403; error: string } | undefined => {
    if (access === 'probe') return undefined;
    if (method !== 'GET' && method !== 'HEAD' && isCrossSite(headers))
      return { code: 403, error: 'a page of another site may not post here' };
    const given = digest(/^bearer +(.*)$/i.exec(headers.authorization ?? '')?.[1] ?? '');
    if (accepted.some((each) => timingSafeEqual(each, given))) return undefined;
    // A DNS rebinding attacker has no token, so the Host header is checked only when no token is configured.
    if (token !== undefined)
      return access === 'page'
        ? undefined
        : { code: 401, error: 'send service.admin.token as "Authorization: Bearer <token>"' };
    if (!isLoopback((headers.host ?? '').replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1')))
      return { code: 403, error: 'the Host header must name loopback. To use another name, set service.admin.token' };
    return access === 'owner' ? { code: 401, error: 'use "evalcol outbox"' } : undefined;
  };
}

function isCrossSite({ origin, host, 'sec-fetch-site': site }: IncomingHttpHeaders): boolean {
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
}
