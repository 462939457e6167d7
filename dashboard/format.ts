import type { Series } from '../src/admin/api.js';
import { stringifyJson } from '../src/lib/exact-json.js';
import type { Flag } from '../src/model/row.js';

export const UNKNOWN = 'unknown';

export const count = (amount: number) => amount.toLocaleString('en-US');
export const plural = (amount: number, noun: string) => `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;
export const sum = (values: Series) => values.reduce<number>((total, value) => total + (value ?? 0), 0);
export const words = (name: string) => name.replaceAll('_', ' ');
export const asText = (value: unknown) => (typeof value === 'string' ? value : stringifyJson(value));

/** Never rounds to 0% or 100%, so those mean exactly none and exactly all. */
export function percent(rate: number): string {
  const tenths = rate > 0 && rate < 1 ? Math.min(Math.max(Math.round(rate * 1000), 1), 999) : rate * 1000;
  return `${tenths / 10}%`;
}

/** Shows cents, or three significant digits if that is finer, so that a small cost does not look like zero. */
export function dollars(amount: number | null, isPartial = false): string {
  if (amount === null) return UNKNOWN;
  // Money is counted in nanodollars, so any finer digits are floating-point error.
  const text = Number(amount.toFixed(9)).toLocaleString('en-US', {
    minimumFractionDigits: 2,
    maximumFractionDigits: amount > 0 && amount < 1 ? Math.min(2 - Math.floor(Math.log10(amount)), 9) : 2,
    roundingMode: isPartial ? 'floor' : 'halfExpand',
  });
  return `${isPartial ? 'at least ' : ''}$${text}`;
}

const PARTIAL_USAGE_FLAGS: readonly string[] = ['incomplete', 'missing_usage'] satisfies Flag[];

export const mayLackUsage = (flags: readonly string[]) => flags.some((flag) => PARTIAL_USAGE_FLAGS.includes(flag));

export function traceCost(amount: number | null, flags: readonly string[]): string {
  return dollars(amount, mayLackUsage(flags) || flags.includes('unpriced_model' satisfies Flag));
}

export function duration(ms: number | null): string {
  if (ms === null) return UNKNOWN;
  if (ms < 999.5) return `${Number(ms.toPrecision(ms < 10 ? 2 : 3))} ms`;
  return ms < 60_000 ? `${Number((ms / 1000).toPrecision(3))} s` : coarseDuration(ms);
}

/** Formats a long duration in its two largest units, such as `3 h 12 min`. */
export function coarseDuration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (minutes === 0) return `${seconds} s`;
  if (hours === 0) return `${minutes} min ${seconds % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

export function bytes(amount: number): string {
  const power = Math.min(Math.floor(Math.log2(amount || 1) / 10), 3);
  return `${Number((amount / 1024 ** power).toFixed(1))} ${['B', 'KiB', 'MiB', 'GiB'][power]}`;
}

/** Formats a time in the reader's time zone, with the date unless it is today. */
export function clock(time: number): string {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  const day = isToday ? '' : `${date.toLocaleDateString('en-US', { month: 'short', day: 'numeric' })}, `;
  return day + date.toLocaleTimeString('en-GB');
}
