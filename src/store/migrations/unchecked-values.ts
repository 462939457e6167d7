import { isUtf8 } from 'node:buffer';
import { asFields, type Fields } from '../../lib/json.js';

// Format 2 to 3. Earlier formats stored values without a checksum. They are not rewritten at start, which could take
// minutes and need as much disk again. Each gets its checksum when it is next written, and until then its form is checked.

/** The properties that the first line of a value always had, by table. A shared total has those of `SHARED_TOTAL`. */
const PROPERTIES = new Map(
  Object.entries({
    checkpoint: 'position uptime',
    parked: 'traceId receiver receivedAt overLimit hasLogs',
    marks: 'time position ids',
    dead: 'reason time',
    forwarded: 'spanIds to',
    waiting: 'places decided queued done',
    lane: 'since',
    session: 'list since turns bytes revision',
    turn: 'session pipeline after row',
    cap: 'windowStart nanodollars',
    verdict: 'request time value',
    charged: 'bills',
    calls: 'time calls',
    account: 'nanodollars tokens calls unpriced uncounted alerted expires',
    rate: 'windowStart passed count status said',
    table: 'format members owners',
  }).map(([table, names]) => [table, names.split(' ')]),
);
const SHARED_TOTAL = ['value', 'heard', 'raised'];
const HISTORY_NOTES = /^history\/(brief|full)\//;

/** Whether a value with no checksum has the form that formats 1 and 2 gave it. A changed digit or letter can pass. */
export function isWellFormed(key: string, value: Buffer): boolean {
  if (!isUtf8(value)) return false;
  const lines = value.toString().replace(/\n$/, '').split('\n');
  const texts = HISTORY_NOTES.test(key) ? lines.flatMap((line) => line.replace(/^[^*+]*[*+]/, '').split('\t')) : lines;
  let first: Fields;
  try {
    first = asFields(texts.map((text): unknown => JSON.parse(text))[0]) ?? {};
  } catch {
    return false;
  }

  const table = key.split('/')[0] as string;
  const isSharedTotal = (table === 'account' || table === 'rate') && SHARED_TOTAL.every((name) => name in first);
  const record = isSharedTotal ? (asFields(first.value) ?? {}) : first;
  return (PROPERTIES.get(table) ?? []).every((name) => name in record);
}
