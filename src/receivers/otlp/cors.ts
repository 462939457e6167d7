import type { IncomingHttpHeaders } from 'node:http';
import { z } from 'zod';
import { stringifyJson } from '../../lib/exact-json.js';

const ORIGIN = /^(\*|[a-z][a-z0-9+.-]*:\/\/[^/\s?#]+)$/i;

/** The keys are those of the OpenTelemetry Collector's `cors`. */
export const corsSettings = z.strictObject({
  allowed_origins: z
    .array(
      z
        .string()
        .regex(ORIGIN, 'expected an origin with no path, such as "https://app.example.com"')
        .refine((origin) => origin.split('*').length <= 2, 'expected at most one "*"'),
    )
    .default([])
    .describe('The origins whose web pages may send. One `*` in each stands for any text.'),
  allowed_headers: z
    .array(z.string())
    .default([])
    .describe('The headers that a page may send beyond those that OTLP needs. `*` allows any.'),
  max_age: z.int().min(0).optional().describe('For how many seconds a browser may keep the answer to a preflight.'),
});

export type CorsSettings = z.output<typeof corsSettings>;

const ALWAYS_ALLOWED_HEADERS = [
  'accept',
  'accept-language',
  'authorization',
  'content-encoding',
  'content-language',
  'content-type',
  'x-requested-with',
];

export type CorsDecision =
  { readonly forbidden: string } | { readonly headers: Record<string, string>; readonly isPreflight: boolean };

/** Decides on a request that has an `Origin`, which browsers add to every POST and preflight, and SDKs on servers do not. */
export function checkOrigin(
  cors: CorsSettings | undefined,
  method: string,
  origin: string,
  headers: IncomingHttpHeaders,
): CorsDecision {
  if (!cors?.allowed_origins.some((pattern) => matches(pattern.toLowerCase(), origin.toLowerCase())))
    return { forbidden: `web pages at ${quoted(origin)} may not send here. ${toAllow('allowed_origins')}` };
  // A beacon is always sent with credentials, and a browser then rejects a wildcard in the reply.
  const allowed = { 'access-control-allow-origin': origin, 'access-control-allow-credentials': 'true', vary: 'Origin' };
  if (method !== 'OPTIONS' || headers['access-control-request-method'] === undefined)
    return { isPreflight: false, headers: { ...allowed, 'access-control-expose-headers': 'Retry-After' } };

  const asked = (headers['access-control-request-headers'] ?? '').toLowerCase().match(/[^\s,]+/g) ?? [];
  const known = [...ALWAYS_ALLOWED_HEADERS, ...cors.allowed_headers.map((name) => name.toLowerCase())];
  const unknown = known.includes('*') ? undefined : asked.find((name) => !known.includes(name));
  if (unknown)
    return { forbidden: `web pages may not send the header ${quoted(unknown)}. ${toAllow('allowed_headers')}` };
  return {
    isPreflight: true,
    headers: {
      ...allowed,
      vary: 'Origin, Access-Control-Request-Headers',
      'access-control-allow-methods': 'POST',
      ...(asked.length > 0 && { 'access-control-allow-headers': asked.join(', ') }),
      ...(cors.max_age !== undefined && { 'access-control-max-age': String(cors.max_age) }),
    },
  };
}

const quoted = (text: string) => stringifyJson(text.slice(0, 100));
const toAllow = (key: keyof CorsSettings) => `To allow that, list it in the receiver's protocols.http.cors.${key}`;

function matches(pattern: string, origin: string): boolean {
  const [start = '', end] = pattern.split('*');
  if (end === undefined) return origin === start;
  return origin.length >= start.length + end.length && origin.startsWith(start) && origin.endsWith(end);
}
