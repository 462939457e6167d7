import { z } from 'zod';
import { secret } from '../component/settings.js';
import { Secret } from '../lib/secret.js';

/** A URL may hold a token, as a Slack webhook's does, so it is kept as a secret. */
export const httpUrl = z
  .string()
  .trim()
  .refine(
    (text) => /^https?:\/\//i.test(text) && URL.canParse(text),
    'expected a URL that starts with http:// or https://',
  )
  .refine((text) => !/^\w+:\/\/[^/?#]*@/.test(text), 'a user or password in a URL is not sent. Put them in a header')
  .meta({ title: 'URL' })
  .transform((text) => new Secret(text));

/** The value is trimmed, because a secret that was read from a file often ends in a newline. */
export const headerSecret = z
  .string()
  .trim()
  .regex(/^[ -~]*$/, 'this goes in a header, which takes one line of ASCII')
  .meta({ title: 'secret' })
  .pipe(secret);

export const extraHeaders = z
  .record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'not a valid header name'), headerSecret)
  .default({});

export function revealHeaders(headers: Readonly<Record<string, Secret>>): Record<string, string> {
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value.reveal()]));
}
