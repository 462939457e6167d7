import { z } from 'zod';
import { isInteger, type JsonNumber } from '../lib/json.js';
import { Secret } from '../lib/secret.js';

// The kinds of value that settings share, each with a `title` for the reference pages.
// No message here repeats the value, which may come from the environment.

const MILLISECONDS: Readonly<Record<string, number>> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const BYTES: Readonly<Record<string, number>> = {
  GiB: 2 ** 30,
  MiB: 2 ** 20,
  KiB: 2 ** 10,
  GB: 1e9,
  MB: 1e6,
  KB: 1e3,
  kB: 1e3,
  B: 1,
};

function quantity(title: string, units: Readonly<Record<string, number>>, advice: string) {
  const term = `(\\d+(?:\\.\\d+)?) ?(${Object.keys(units)
    .sort((a, b) => b.length - a.length)
    .join('|')})`;
  const sum = (text: string) =>
    [...text.matchAll(new RegExp(term, 'g'))].reduce(
      (total, [, amount, unit = '']) => total + Number(amount) * (units[unit] ?? 0),
      0,
    );
  return z
    .string({ error: advice })
    .regex(new RegExp(`^(?:0|(?:${term})+)$`), advice)
    .meta({ title })
    .transform(sum);
}

/** `300ms`, `1m30s` or `1d`, as milliseconds. */
export const duration = quantity(
  'duration',
  MILLISECONDS,
  'expected a duration with its unit, such as 300ms, 30s, 5m, 1h or 1d',
);

/** A duration that cannot be zero. */
export const period = duration.pipe(z.number().positive());

/** A period that is short enough for `setTimeout`. */
export const wait = duration.pipe(
  z
    .number()
    .positive()
    .max(2 ** 31 - 1, 'expected at most 24d'),
);

/** `512KiB` or `64MiB`, as bytes. */
export const size = quantity('size', BYTES, 'expected a size with its unit, such as 512KiB, 64MiB or 2GiB').transform(
  Math.floor,
);

export const secret = z
  .string()
  .min(1, 'the secret is empty. Check the value, or the environment variable that it names')
  .meta({ title: 'secret' })
  .transform((text) => new Secret(text));

export const fraction = z
  .number()
  .min(0)
  .max(1, 'expected a fraction from 0 to 1, such as 0.05 for 5%')
  .meta({ title: '0 to 1' });

export interface Endpoint {
  readonly host: string;
  /** Zero asks for any free port. */
  readonly port: number;
}

const ENDPOINT_ADVICE = 'expected host:port with no scheme or path, such as "localhost:4318" or "0.0.0.0:4318"';

/** An address to listen on. As in the Collector, an empty host means every interface. */
export const endpoint = z
  .string({ error: ENDPOINT_ADVICE })
  .meta({ title: 'host:port' })
  .transform((text, context): Endpoint => {
    const [, bracketed, plain, port] = /^(?:\[([\da-f:.]+)\]|([\w.-]*)):(\d{1,5})$/i.exec(text) ?? [];
    if (port === undefined || Number(port) > 65_535) context.addIssue({ code: 'custom', message: ENDPOINT_ADVICE });
    return { host: bracketed || plain || '0.0.0.0', port: Number(port) };
  });

/** A block of settings in which everything has a default, so that a bare `key:` is enough. */
export function section<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.preprocess((value) => value ?? {}, z.strictObject(shape));
}

/** A list of names, or one name alone. */
export const names = z.preprocess((value) => (typeof value === 'string' ? [value] : value), z.array(z.string().min(1)));

/** A number in users' data, where an integer beyond 2^53 keeps its digits. A config's JSON Schema shows only a number. */
export const jsonNumber = z
  .custom<JsonNumber>((value) => isInteger(value) || Number.isFinite(value), 'expected a number')
  .meta({ type: 'number' });

/** A list of texts to look for, or one alone. A bare number counts as text. */
export const texts = z.preprocess(
  (value) => (value === undefined ? value : [value].flat().filter((each) => each !== '')),
  z.array(z.union([z.string(), jsonNumber.transform(String)], 'expected text')),
);

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1)$/i.test(host);
}

export function formatEndpoint({ host, port }: Endpoint): string {
  return `${host.includes(':') ? `[${host}]` : host}:${port}`;
}

export function formatDuration(ms: number): string {
  return inLargestWholeUnit(ms, MILLISECONDS, 'ms');
}

export function formatSize(bytes: number): string {
  return inLargestWholeUnit(bytes, BYTES, 'B');
}

function inLargestWholeUnit(amount: number, units: Readonly<Record<string, number>>, smallest: string): string {
  const [unit, factor] = Object.entries(units).find(([, each]) => amount > 0 && amount % each === 0) ?? [smallest, 1];
  return `${amount / factor}${unit}`;
}

export function dollars(amount: number): string {
  return `$${amount.toFixed(9).replace(/(?<=\.\d{2,})0+$/, '')}`;
}
