import { hash } from 'node:crypto';
import { asFields, asList, asNumber, asText, type Fields, isFields, isNumber, structured } from '../../lib/json.js';
import { Attributes, type AttributeValue } from '../../model/attributes.js';
import { type Span, STATUS_ERROR } from '../../model/span.js';
import { readKeyValues } from '../../otlp/json.js';
import { parseIsoTime } from '../fields.js';
import { withFieldNames } from '../names.js';
import type { FormatResult } from './format.js';

// Helpers for the formats that hold spans. They accept ids, times and attributes as each tool writes them.

export interface PlainSpan {
  readonly traceId: unknown;
  readonly spanId: unknown;
  readonly parentId: unknown;
  readonly name: unknown;
  readonly kind?: unknown;
  readonly start: bigint;
  readonly end: bigint;
  readonly attributes: unknown;
  readonly droppedAttributes?: unknown;
  readonly events?: unknown;
  readonly status?: unknown;
  readonly statusMessage?: unknown;
  readonly resource?: unknown;
  readonly scope?: unknown;
}

const KINDS = ['internal', 'server', 'client', 'producer', 'consumer'];

function toSpan(plain: PlainSpan): Span {
  const [traceId, spanId] = [readId(plain.traceId, 32), readId(plain.spanId, 16)];
  if (!traceId || !spanId) throw new Error(`a span has no ${traceId ? 'span' : 'trace'} id`);
  const [kind, status] = [plain.kind, plain.status].map((each) => String(each).toLowerCase()) as [string, string];
  const scope = asFields(plain.scope);
  return {
    traceId,
    spanId,
    parentSpanId: readId(plain.parentId, 16),
    name: asText(plain.name) ?? '',
    kind: asNumber(plain.kind) ?? KINDS.findIndex((each) => kind.endsWith(each)) + 1,
    start: plain.start,
    end: plain.end,
    attributes: readAttributes(plain.attributes),
    droppedAttributes: asNumber(plain.droppedAttributes) ?? 0,
    events: (asList(structured(plain.events)) ?? []).map(withFieldNames).map((event) => ({
      name: asText(event.name ?? event.event_name) ?? '',
      time: readTime(event.time_unix_nano ?? event.timestamp ?? event.time) || plain.start,
      attributes: readAttributes(event.attributes),
    })),
    links: [],
    traceState: '',
    statusCode: asNumber(plain.status) ?? (status.endsWith('error') ? STATUS_ERROR : Number(status.endsWith('ok'))),
    statusMessage: asText(plain.statusMessage) ?? '',
    flags: 0,
    origin: {
      resource: readAttributes(plain.resource),
      scope: asText(scope?.name) ?? '',
      scopeVersion: asText(scope?.version) ?? '',
      scopeAttributes: Attributes.none,
    },
  };
}

export function spansResult(spans: readonly PlainSpan[]): FormatResult {
  return { telemetry: { spans: spans.map(toSpan), logs: [], rejected: 0, message: undefined } };
}

/** Normalizes a hex id to OTLP's form. Any other id is kept unchanged, so that scores can still refer to it. */
function readId(value: unknown, digits: 16 | 32): string {
  const text = isNumber(value) ? `0x${value.toString(16)}` : (asText(value)?.trim() ?? '');
  if (/^(0x)?0*$|^(none|null|nan)$/i.test(text)) return '';
  // Jaeger leaves out leading zeros.
  const isHex = /^0x[\da-f]+$|^[\da-f]{12,32}$/i.test(text);
  return isHex ? text.replace(/^0x/i, '').toLowerCase().padStart(digits, '0') : text;
}

/** Makes an id for something recorded without one. The id is deterministic, so a rerun gets the same. */
export function syntheticId(seed: string, digits: 16 | 32): string {
  return hash('sha256', seed).slice(0, digits);
}

/** Returns the nanoseconds per unit of a Unix timestamp. From 1973 on, its magnitude determines the unit. */
export function unitOf(time: number): bigint {
  return time < 1e11 ? 1_000_000_000n : time < 1e14 ? 1_000_000n : time < 1e17 ? 1000n : 1n;
}

export function toNanoseconds(amount: unknown, unit: bigint): bigint {
  if (typeof amount === 'string' && /^\d+$/.test(amount)) return BigInt(amount) * unit;
  if (typeof amount === 'bigint' && amount >= 0n) return amount * unit;
  const number = Number(amount);
  if (!Number.isFinite(number) || number < 0) throw new Error('a time or duration is not a number of zero or more');
  return BigInt(Math.trunc(number)) * unit + BigInt(Math.round((number % 1) * Number(unit)));
}

/** Reads ISO 8601, a Unix timestamp or `[seconds, nanoseconds]` as nanoseconds. Returns 0 for a missing time. */
export function readTime(value: unknown): bigint {
  if (value == null || value === '' || value === 'NaT') return 0n;
  if (Array.isArray(value)) return toNanoseconds(value[0], 1_000_000_000n) + toNanoseconds(value[1], 1n);
  const count = asNumber(value);
  if (count !== undefined) return toNanoseconds(value, unitOf(count));
  const date = parseIsoTime(String(value));
  if (!date) throw new Error('a time is neither ISO 8601 nor a count since 1970');
  const belowMillisecond = /:\d\d\.\d{3}(\d{1,6})/.exec(String(value))?.[1] ?? '';
  return BigInt(date.getTime()) * 1_000_000n + BigInt(belowMillisecond.padEnd(6, '0'));
}

export function isoTime(nanoseconds: bigint): string | undefined {
  return nanoseconds === 0n ? undefined : new Date(Number(nanoseconds / 1_000_000n)).toISOString();
}

/** An object under one of these keys is a single value, and is not flattened into dotted keys. */
const SINGLE_VALUE_KEYS =
  /(metadata|\.(value|messages|result|variables|expected)|parameters|arguments|args|schema|instructions|definitions|state_diff)$/;

/** Reads OTLP's list of pairs, or an object. Phoenix and others nest dotted keys, so objects are flattened. */
function readAttributes(given: unknown): Attributes {
  const parsed = structured(given);
  if (Array.isArray(parsed)) return readKeyValues(parsed);
  const flat = new Map<string, AttributeValue>();
  const add = (key: string, value: unknown, mayBeGroup: boolean) => {
    const isNested = isFields(value) || asList(value)?.some(isFields);
    if (isNested && mayBeGroup && !SINGLE_VALUE_KEYS.test(key))
      for (const [name, inner] of Object.entries(value as Fields)) add(`${key}.${name}`, inner, true);
    else if (value != null) flat.set(key, value as AttributeValue);
  };
  for (const [key, value] of Object.entries(asFields(parsed) ?? {}))
    add(key, value, /^(llm|retrieval)\.|^\w+$/.test(key));
  return new Attributes([...flat.keys()], [...flat.values()]);
}
