import { z } from 'zod';
import { jsonNumber } from '../component/settings.js';
import { asFields, asNumber, isFields, roundedInteger, structured, toText } from '../lib/json.js';
import type { Flag, SpanRole, Usage } from '../model/row.js';
import { notesInUsage, tierOf } from '../payloads/billing-notes.js';
import { readDocuments } from '../payloads/documents.js';
import { normalizeTokens, readUsage } from '../payloads/usage.js';
import { readWith } from './file-setting.js';
import { readChatMessages, readSteps } from './messages.js';

// The schema of a dataset record. Error messages never quote a value, because it may be private.

const id = z
  .union([z.string(), jsonNumber], 'expected text')
  .refine((given) => typeof given !== 'number' || given < 2 ** 53, 'a number this long loses digits. Put it in quotes')
  .transform((given) => String(given).trim());
const texts = z.preprocess((value) => [structured(value)].flat(), z.array(id));
const object = z.preprocess(structured, z.custom<Record<string, unknown>>(isFields, 'expected an object'));
const amount = z.preprocess(
  (value) => (typeof value === 'string' ? (asNumber(value.trim().replace(/^\$/, '')) ?? value) : roundedInteger(value)),
  z.number('expected a number, with a point for decimals and no unit').nonnegative('expected zero or more'),
);
const count = amount.pipe(z.int('expected a whole number'));

const calls = z.preprocess(
  (value) => [structured(value)].flat(),
  z.array(
    z.union(
      [z.string().regex(/^[^,;[{]*$/, 'expected a list, with one call in each item'), object],
      'expected a list of calls',
    ),
  ),
);

/** Returns undefined if the text is not ISO 8601. A time without a zone is read as UTC. */
export function parseIsoTime(text: string): Date | undefined {
  const [, date, time = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/.exec(text.trim()) ?? [];
  const parsed = new Date(`${date}T${time}${zone}`);
  return Number.isNaN(parsed.getTime()) ? undefined : parsed;
}

function readIsoTime(value: unknown): string {
  const parsed = parseIsoTime(toText(value));
  if (!parsed) throw new Error('expected an ISO 8601 time, such as 2026-06-01T12:00:00Z');
  return parsed.toISOString();
}

/** Each item is one document. An item in no known retriever format is kept as its JSON text. */
function readContext(value: unknown): string[] {
  return [value].flat().flatMap((item) => {
    const found = typeof item === 'string' ? [] : readDocuments(item);
    return found.length > 0 ? found : [toText(item)].filter((text) => !/^(|\{\}|null)$/.test(text));
  });
}

function readTokens(value: unknown) {
  const given = asFields(structured(value));
  if (!given) throw new Error('expected an object with input_tokens and output_tokens');
  // `readUsage` treats zero counts as missing, which suits spans. In a dataset, someone wrote them on purpose.
  const isZero = given.input_tokens === 0 && given.output_tokens === 0;
  const reported = readUsage(given);
  if (!reported && !isZero) return null;
  const tokens = reported && normalizeTokens(reported);
  const counts: Usage = {
    input_tokens: tokens ? (tokens.input ?? null) : 0,
    output_tokens: tokens ? (tokens.output ?? null) : 0,
    cache_read_tokens: tokens?.cacheRead ?? 0,
    cache_write_tokens: tokens?.cacheWrite ?? 0,
    reasoning_tokens: tokens?.reasoning ?? 0,
  };
  const notes = notesInUsage(given, 'usage');
  return { counts, serviceTier: tierOf(notes), tokens, charged: notes?.charge?.nanodollars };
}

export const recordFields = z
  .object({
    id,
    trace_id: id,
    span_id: id,
    name: id,
    kind: z.custom<SpanRole>((value) => typeof value === 'string', 'expected text'),
    session_id: id,
    user_id: id,
    service: id,
    environment: id,
    case_id: id,
    dimension: z.string('expected text').transform((text) => text.trim().toLowerCase()),
    start_time: readWith(readIsoTime),
    latency_ms: amount,
    latency_s: amount,
    error: z.union([z.boolean(), z.string()], 'expected true, false or a message'),
    errors: z.array(
      z.object({
        span_id: z.string(),
        name: z.string(),
        kind: z.custom<SpanRole>(),
        message: z.string(),
        recovered: z.boolean(),
      }),
    ),
    input: z.unknown(),
    output: z.unknown(),
    inputs: z.unknown(),
    outputs: z.unknown(),
    messages: readWith(readChatMessages),
    turn_start: count,
    tool_calls: calls,
    resumed_tool_calls: calls,
    agent_actions: texts,
    steps: readWith(readSteps),
    context: readWith(readContext),
    models: texts,
    llm_calls: count,
    usage: readWith(readTokens),
    service_tier: id,
    cost_usd: amount,
    flags: texts.transform((flags) => flags as Flag[]),
    attributes: object,
    metadata: object,
    tags: texts,
    expected: z.unknown(),
    state_diff: object,
  })
  .partial();

export type RecordFields = z.output<typeof recordFields>;
