import { asNumber, isFields, structured } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import type { Tokens } from '../model/prices.js';

/** Token counts as an SDK reported them. Leave out a count that was not reported. */
export interface ReportedUsage {
  input?: number | undefined;
  output?: number | undefined;
  total?: number | undefined;
  cacheRead?: number | undefined;
  cacheWrite?: number | undefined;
  /** The part of `cacheWrite` that is cached for an hour. */
  cacheWriteHour?: number | undefined;
  reasoning?: number | undefined;
  /** True if `input` excludes cached tokens, as in Anthropic's API. */
  cacheOutsideInput?: boolean | undefined;
  /** True if `output` excludes reasoning tokens, as in Gemini's API. */
  reasoningOutsideOutput?: boolean | undefined;
}

type Count = keyof Tokens;

/** Sets every key, so that usage objects share one shape in V8. */
export function emptyUsage(): ReportedUsage {
  return {
    input: undefined,
    output: undefined,
    total: undefined,
    cacheRead: undefined,
    cacheWrite: undefined,
    cacheWriteHour: undefined,
    reasoning: undefined,
    cacheOutsideInput: undefined,
    reasoningOutsideOutput: undefined,
  };
}

/** The first match wins. Names are compared in snake case, with nested keys joined by dots. */
const COUNT_NAMES: readonly (readonly [RegExp, Count | undefined])[] = [
  [/^((input|prompt)(_tokens|_token_count)?|prompt_eval_count)$/, 'input'],
  [/^((output|completion|candidates)(_tokens|_token_count)?|eval_count)$/, 'output'],
  [/^total(_tokens|_token_count)?$/, 'total'],
  [/cost|audio|image|video|no_cache|uncached|cache_miss|5m/, undefined],
  [/1h/, 'cacheWriteHour'],
  [/cache_(write|creation)/, 'cacheWrite'],
  [/cache_(read|hit|input)|cached/, 'cacheRead'],
  [/reasoning|thoughts/, 'reasoning'],
];

const snakeCase = memoize((name) => name.replace(/(?<=[a-z])[A-Z]/g, '_$&').toLowerCase());
const countNamed = memoize((name) => COUNT_NAMES.find(([pattern]) => pattern.test(snakeCase(name)))?.[1]);

/** Recognizes a provider by a count's name, since providers add counts up differently. Bedrock follows Anthropic. */
const namingStyleOf = memoize((written) => {
  const name = snakeCase(written);
  if (name === 'prompt_tokens') return 'openai';
  if (name === 'candidates_token_count') return 'gemini';
  return /^cache_\w+_input_tokens$/.test(name) ? 'anthropic' : 'other';
});

/** Records a named count, or each count in an object. If two names mean the same count, the larger is kept. */
export function recordCount(usage: ReportedUsage, name: string, value: unknown): void {
  const parsed = structured(value);
  if (isFields(parsed)) {
    for (const key in parsed) recordCount(usage, name ? `${name}.${key}` : key, parsed[key]);
    return;
  }
  const count = countNamed(name);
  const amount = asNumber(parsed);
  if (count && amount !== undefined && Number.isSafeInteger(amount) && amount >= 0) {
    usage[count] = Math.max(usage[count] ?? 0, amount);
  }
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
  if (styles.gemini) usage.reasoningOutsideOutput = true;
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
    reasoning: recorded.reasoning || provider.reasoning,
    // A count equal to the provider's has the provider's meaning. One that differs already includes the extra tokens.
    cacheOutsideInput: input === provider.input && (provider.cacheOutsideInput ?? recorded.cacheOutsideInput),
    reasoningOutsideOutput:
      output === provider.output && (provider.reasoningOutsideOutput ?? recorded.reasoningOutsideOutput),
  };
}

/**
 * Makes input include cached tokens, and output include reasoning. The counts often show whether they already do: a
 * part cannot exceed its whole, and the total may show that they are separate. `inputIncludesCache` comes from the
 * user's `sources` setting.
 */
export function normalizeTokens(usage: ReportedUsage, inputIncludesCache?: boolean): Tokens {
  const { input, output, total, cacheRead = 0, cacheWriteHour = 0, reasoning = 0 } = usage;
  const cacheWrite = Math.max(usage.cacheWrite ?? 0, cacheWriteHour);
  const cache = cacheRead + cacheWrite;
  const beyondTotal = total === undefined ? 0 : total - (input ?? 0) - (output ?? 0);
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
    ...(lacksCache && { input, cacheRead, cacheWrite, cacheWriteHour }),
    ...(lacksReasoning && { output, reasoning }),
  };
}
