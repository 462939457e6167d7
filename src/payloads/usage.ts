import { asNumber, asText, isFields, structured } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import { type Extras, joinExtras, type Tokens } from '../model/prices.js';
import { countNamed, isExtra, MAX_COUNT_NAME_LENGTH, snakeCase } from './count-names.js';

/** Token counts as an SDK reported them. Leave out a count that was not reported. */
export interface ReportedUsage {
  input?: number | undefined;
  output?: number | undefined;
  total?: number | undefined;
  cacheRead?: number | undefined;
  cacheWrite?: number | undefined;
  /** The part of `cacheWrite` that is cached for an hour. */
  cacheWriteHour?: number | undefined;
  /** The part of `cacheWrite` that is cached for five minutes. */
  cacheWriteMinutes?: number | undefined;
  reasoning?: number | undefined;
  /** The input that the provider's own tools added to the prompt. */
  toolUse?: number | undefined;
  /** Audio, image and video tokens, searches, and other units that have rates of their own. */
  extras?: Extras | undefined;
  /** True if `input` excludes cached tokens, as in Anthropic's API. */
  cacheOutsideInput?: boolean | undefined;
  /** True if `output` excludes reasoning tokens, as in Gemini's API. */
  reasoningOutsideOutput?: boolean | undefined;
  /** True if `input` excludes `toolUse`, as in Gemini's API. */
  toolUseOutsideInput?: boolean | undefined;
}

/** Sets every key, so that usage objects share one shape in V8. */
export function emptyUsage(): ReportedUsage {
  return {
    input: undefined,
    output: undefined,
    total: undefined,
    cacheRead: undefined,
    cacheWrite: undefined,
    cacheWriteHour: undefined,
    cacheWriteMinutes: undefined,
    reasoning: undefined,
    toolUse: undefined,
    extras: undefined,
    cacheOutsideInput: undefined,
    reasoningOutsideOutput: undefined,
    toolUseOutsideInput: undefined,
  };
}

/** Recognizes a provider by a count's name, since providers add counts up differently. Bedrock follows Anthropic. */
const namingStyleOf = memoize((written) => {
  const name = snakeCase(written);
  if (name === 'prompt_tokens') return 'openai';
  if (/^(candidates|response|tool_use_prompt)_token_count$/.test(name)) return 'gemini';
  return /^cache_\w+_input_tokens$/.test(name) ? 'anthropic' : 'other';
});

/** Google's protobuf messages may give a modality as its number. */
const MODALITIES = ['', 'text', 'image', 'video', 'audio'];

/** A name is copied for each value under it. The cut name is still too long to be that of a count. */
const shortened = (name: string) => name.slice(0, MAX_COUNT_NAME_LENGTH);

/** Records a named count, or each count in an object. If two names mean the same count, the larger is kept. */
export function recordCount(usage: ReportedUsage, name: string, value: unknown): void {
  const parsed = structured(value);
  if (isFields(parsed)) {
    for (const key in parsed) recordCount(usage, name ? `${shortened(name)}.${key}` : key, parsed[key]);
    return;
  }
  if (Array.isArray(parsed)) {
    // Gemini lists its counts by modality, and Bedrock lists its cache writes by lifetime.
    for (const { modality, tokenCount, token_count, ttl, inputTokens } of parsed.filter(isFields)) {
      const kind = typeof modality === 'number' ? MODALITIES[modality] : asText(modality);
      if (kind) recordCount(usage, `${shortened(name)}.${kind}`, asNumber(tokenCount ?? token_count));
      else if (asText(ttl)) recordCount(usage, `cache_write_${ttl}`, asNumber(inputTokens));
    }
    return;
  }
  const count = countNamed(name);
  const amount = count && asNumber(parsed);
  if (!count || amount === undefined || amount < 0) return;
  if (!Number.isSafeInteger(count === 'audioSeconds' ? Math.ceil(amount) : amount)) return;
  if (!isExtra(count)) usage[count] = Math.max(usage[count] ?? 0, amount);
  // A count of no searches is kept, because it shows that a search tool which was offered did not run.
  else if (amount > 0 || count === 'webSearches') usage.extras = joinExtras(usage.extras, { [count]: amount });
}

/** Returns undefined if no tokens were counted. Some SDKs write zeros when a stream reported no usage. */
export function unlessEmpty(usage: ReportedUsage): ReportedUsage | undefined {
  return usage.input || usage.output || usage.cacheRead || usage.cacheWrite ? usage : undefined;
}

/** Reads the usage object of any provider's response, or of LangChain. */
export function readUsage(value: unknown): ReportedUsage | undefined {
  const fields = structured(value);
  if (!isFields(fields)) return undefined;
  const usage = emptyUsage();
  recordCount(usage, '', fields);
  const styles = { openai: false, anthropic: false, gemini: false, other: false };
  for (const name in fields) styles[namingStyleOf(name)] = true;
  // A gateway that writes Anthropic's names beside `prompt_tokens` includes the cache in input, as OpenAI does.
  if (styles.anthropic && !styles.openai) usage.cacheOutsideInput = true;
  if (styles.gemini) usage.reasoningOutsideOutput = usage.toolUseOutsideInput = true;
  return unlessEmpty(usage);
}

/** Fills in a span's counts from the provider's raw response, which often has details that the span omits. */
export function withProviderUsage(
  recorded: ReportedUsage | undefined,
  provider: ReportedUsage | undefined,
): ReportedUsage | undefined {
  if (!recorded || !provider) return recorded ?? provider;
  const input = recorded.input ?? provider.input;
  const output = recorded.output ?? provider.output;
  return {
    input,
    output,
    total: recorded.total,
    cacheRead: recorded.cacheRead || provider.cacheRead,
    cacheWrite: recorded.cacheWrite || provider.cacheWrite,
    cacheWriteHour: recorded.cacheWriteHour || provider.cacheWriteHour,
    cacheWriteMinutes: recorded.cacheWriteMinutes || provider.cacheWriteMinutes,
    reasoning: recorded.reasoning || provider.reasoning,
    toolUse: recorded.toolUse || provider.toolUse,
    extras: joinExtras(recorded.extras, provider.extras),
    // A count equal to the provider's has the provider's meaning. One that differs already includes the extra tokens.
    cacheOutsideInput: input === provider.input && (provider.cacheOutsideInput ?? recorded.cacheOutsideInput),
    reasoningOutsideOutput:
      output === provider.output && (provider.reasoningOutsideOutput ?? recorded.reasoningOutsideOutput),
    toolUseOutsideInput: input === provider.input && (provider.toolUseOutsideInput ?? recorded.toolUseOutsideInput),
  };
}

/**
 * Makes input include cached and tool-use tokens, and output include reasoning. The counts often show whether they already do: a
 * part cannot exceed its whole, and the total may show that they are separate. `inputIncludesCache` comes from the
 * user's `sources` setting.
 */
export function normalizeTokens(usage: ReportedUsage, inputIncludesCache?: boolean): Tokens {
  const { output, total, cacheWriteHour = 0, cacheWriteMinutes = 0, reasoning = 0, toolUse = 0, extras } = usage;
  const cacheRead = Math.max(usage.cacheRead ?? 0, (extras?.cachedAudio ?? 0) + (extras?.cachedImage ?? 0));
  // LangChain sets the total of cache writes to 0 when it lists them by lifetime.
  const cacheWrite = Math.max(usage.cacheWrite ?? 0, cacheWriteHour + cacheWriteMinutes);
  const cache = cacheRead + cacheWrite;
  let { input } = usage;
  let beyondTotal = total === undefined ? 0 : total - (input ?? 0) - (output ?? 0);
  if (toolUse > 0 && input !== undefined && (usage.toolUseOutsideInput || toolUse > input || beyondTotal >= toolUse)) {
    input += toolUse;
    beyondTotal -= toolUse;
  }
  const isSeparate = (part: number) => beyondTotal === part || beyondTotal === cache + reasoning;

  const cacheOutside =
    cache > (input ?? 0) ||
    (inputIncludesCache === undefined ? isSeparate(cache) || usage.cacheOutsideInput : !inputIncludesCache);
  const reasoningOutside = reasoning > (output ?? 0) || isSeparate(reasoning) || usage.reasoningOutsideOutput;
  return {
    input: input === undefined ? undefined : input + (cacheOutside ? cache : 0),
    output: output === undefined ? undefined : output + (reasoningOutside ? reasoning : 0),
    total,
    cacheRead,
    cacheWrite,
    cacheWriteHour,
    reasoning,
    extras,
  };
}

/** Copies missing cache and reasoning counts from another report, if the two otherwise agree. */
export function withDetails(tokens: Tokens, other: Tokens | undefined): Tokens {
  if (!other) return tokens;
  const agrees = (count: number | undefined, whole = 0, part = 0) => count === whole || count === whole - part;
  const { input, output, cacheRead, cacheWrite, cacheWriteHour, reasoning } = other;
  const lacksCache = tokens.cacheRead + tokens.cacheWrite === 0 && agrees(tokens.input, input, cacheRead + cacheWrite);
  const lacksReasoning = tokens.reasoning === 0 && agrees(tokens.output, output, reasoning);
  return {
    ...tokens,
    extras: joinExtras(tokens.extras, other.extras),
    ...(lacksCache && { input, cacheRead, cacheWrite, cacheWriteHour }),
    ...(tokens.cacheWrite === cacheWrite && cacheWriteHour > 0 && { cacheWriteHour }),
    ...(lacksReasoning && { output, reasoning }),
  };
}
