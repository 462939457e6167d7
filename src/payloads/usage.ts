import { asNumber, isFields, structured } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import type { Tokens } from '../model/prices.js';

type Count = 'input' | 'output' | 'total' | 'cacheRead' | 'cacheWrite' | 'cacheWriteHour' | 'reasoning';

/** Token counts as a producer gave them, with what its spelling or its habits say of how they add up. */
export type ReportedUsage = Record<Count, number | undefined> &
  Record<'cacheOutsideInput' | 'reasoningOutsideOutput', boolean | undefined>;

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

/** First match wins. Names are compared in snake case, with nested keys joined by dots. */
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

/** Whose way of counting a name shows. Bedrock's is Anthropic's. */
const namingStyleOf = memoize((written) => {
  const name = snakeCase(written);
  if (name === 'prompt_tokens') return 'openai';
  if (name === 'candidates_token_count') return 'gemini';
  return /^cache_\w+_input_tokens$/.test(name) ? 'anthropic' : 'other';
});

/** Notes one named count, or each count in an object of them. One number under two names is never added up. */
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

/** Some producers write zeros when a stream gave no usage. No real call is free of tokens. */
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
  // Gateways that copy Anthropic's spelling beside `prompt_tokens` count the OpenAI way.
  if (styles.anthropic && !styles.openai) usage.cacheOutsideInput = true;
  if (styles.gemini) usage.reasoningOutsideOutput = true;
  return unlessEmpty(usage);
}

/** Fills in a span's counts from the provider's own, which often has the details that instrumentation leaves out. */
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
    // A count that was copied unchanged means what it meant to the provider. One that grew has had the rest added.
    cacheOutsideInput: input === provider.input && (provider.cacheOutsideInput ?? recorded.cacheOutsideInput),
    reasoningOutsideOutput:
      output === provider.output && (provider.reasoningOutsideOutput ?? recorded.reasoningOutsideOutput),
  };
}

/**
 * Makes input include the cache, and output include reasoning. Arithmetic decides where it can: a part cannot exceed
 * its whole, and a total may show that the counts are separate. `inputIncludesCache` is the user's word on the source.
 */
export function settleTokens(usage: ReportedUsage, inputIncludesCache?: boolean): Tokens {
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

/** Takes the cache and reasoning counts that `tokens` lacks from another report, where the two otherwise agree. */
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
