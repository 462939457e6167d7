import { dollars } from '../component/settings.js';
import type { Interval } from './statistics/rates.js';

// Formats numbers for reports. Stored results keep their full precision.

export const UNKNOWN = '–';

const whole = new Intl.NumberFormat('en-US');
const inCents = new Intl.NumberFormat('en-US', { style: 'currency', currency: 'USD' });
const brief = new Intl.NumberFormat('en-US', {
  maximumSignificantDigits: 4,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});

export function count(amount: number): string {
  return whole.format(amount);
}

export function counted(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;
}

export function figure(value: number | boolean | string | null): string {
  return typeof value === 'number' ? brief.format(value) : String(value ?? UNKNOWN);
}

/** Adds decimals where rounding would make the value look equal to 0%, 100% or `mark`, such as its threshold. */
export function percent(share: number | null, mark = 0): string {
  if (share === null) return UNKNOWN;
  const at = (digits: number, value: number) => Number((value * 100).toFixed(digits));
  let digits = 1;
  while (digits < 8 && [0, 1, mark].some((other) => other !== share && at(digits, other) === at(digits, share)))
    digits++;
  return `${at(digits, share).toFixed(digits).replace(/\.0+$/, '')}%`;
}

export function range(interval: Interval | null): string {
  return interval ? `${percent(interval[0], interval[1])} to ${percent(interval[1], interval[0])}` : UNKNOWN;
}

export function probability(p: number | null): string {
  if (p === null) return UNKNOWN;
  return p < 0.0001 ? '<0.0001' : String(Number(p.toPrecision(3)));
}

/** Shows cents for a dollar or more, and four significant digits for less. */
export function money(amount: number | null): string {
  if (amount === null) return UNKNOWN;
  return amount >= 1 ? inCents.format(amount) : dollars(Number(amount.toPrecision(4)));
}

export function elapsed(ms: number | null): string {
  if (ms === null) return UNKNOWN;
  return ms < 1000 ? `${figure(ms)} ms` : `${figure(Number((ms / 1000).toFixed(2)))} s`;
}

/** Cuts text to `length`. The result is a copy, because a slice would keep the whole original in memory. */
export function excerpt(text: string, length: number): string {
  const kept = Buffer.from(text.slice(0, length)).toString();
  return text.length > length ? `${kept.replace(/\ufffd$/, '')}… [${count(text.length - length)} more]` : kept;
}
