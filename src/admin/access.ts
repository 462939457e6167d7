import { hash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { isLoopback } from '../component/settings.js';

/** `probe` is open to all. `page` holds no data. `owner` needs a token even where none is configured. */
export type Clearance = 'probe' | 'page' | 'data' | 'owner';

export interface Refusal {
  readonly code: 401 | 403;
  readonly error: string;
}

export const SECURITY_HEADERS = {
  'content-security-policy':
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cross-origin-resource-policy': 'same-origin',
  'cache-control': 'no-store',
};

const digest = (text: string) => hash('sha256', text, 'buffer');

/** Decides on requests. `pass` is the token of whoever can read the storage directory, and `token` the config's. */
export function gatekeeper(pass: string, token: string | undefined) {
  const accepted = [pass, ...(token === undefined ? [] : [token])].map(digest);
  return (clearance: Clearance, method: string, headers: IncomingHttpHeaders): Refusal | undefined => {
    if (clearance === 'probe') return undefined;
    if (method !== 'GET' && method !== 'HEAD' && isCrossSite(headers))
      return { code: 403, error: 'a page of another site may not post here' };
    const given = digest(/^bearer +(.*)$/i.exec(headers.authorization ?? '')?.[1] ?? '');
    if (accepted.some((each) => timingSafeEqual(each, given))) return undefined;
    // A page that has pointed its own name at this port has no token. So with one set, any name may reach the port.
    if (token !== undefined)
      return clearance === 'page'
        ? undefined
        : { code: 401, error: 'send service.admin.token as "Authorization: Bearer <token>"' };
    if (!isLoopback((headers.host ?? '').replace(/:\d+$/, '').replace(/^\[(.*)\]$/, '$1')))
      return { code: 403, error: 'the Host header must name loopback. To use another name, set service.admin.token' };
    return clearance === 'owner' ? { code: 401, error: 'use "evalcol outbox"' } : undefined;
  };
}

function isCrossSite({ origin, host, 'sec-fetch-site': site }: IncomingHttpHeaders): boolean {
  if (site !== undefined) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && origin !== `http://${host}` && origin !== `https://${host}`;
}
