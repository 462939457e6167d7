import type { Prices, Tokens } from '../model/prices.js';
import { notesInUsage, tierOf } from '../payloads/billing-notes.js';
import { normalizeTokens, readUsage } from '../payloads/usage.js';
import { SELF_HOSTED_PROVIDER } from '../pricing/catalogue.js';
import type { JudgeSettings } from './settings.js';

const NO_TOKENS: Tokens = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cacheWriteHour: 0, reasoning: 0 };
const BYTES_PER_TOKEN = 4;
const LIKELY_REPLY_TOKENS = 150;

/** Prices a judge's calls, in nano-dollars. Each method returns undefined if the model has no price. */
export function costEstimator({ api, model, max_tokens }: JudgeSettings, prices: Prices) {
  const pricedAs = api.pricedAs ?? SELF_HOSTED_PROVIDER;
  const price = (tokens: Partial<Tokens>, time: number, serviceTier?: string) =>
    prices.nanodollars({ model, provider: pricedAs, serviceTier, time, tokens: { ...NO_TOKENS, ...tokens } });
  return {
    /** No token is shorter than a byte, so the request's size bounds its input tokens, including those a provider adds. */
    worst(bytes: number, time: number): number | undefined {
      const costs = [0, bytes].flatMap((cacheWrite) =>
        [0, max_tokens].flatMap(
          (reasoning) => price({ input: bytes, output: max_tokens, cacheWrite, reasoning }, time) ?? [],
        ),
      );
      return costs.length > 0 ? Math.max(...costs) : undefined;
    },
    likely: (bytes: number, time: number) =>
      price({ input: Math.ceil(bytes / BYTES_PER_TOKEN), output: Math.min(LIKELY_REPLY_TOKENS, max_tokens) }, time),
    /** A gateway's own charge comes first. Without one, a reply that did not report its token usage has no cost. */
    actual(usage: unknown, time: number): number | undefined {
      const notes = notesInUsage(usage, 'the response');
      if (notes?.charge) return notes.charge.nanodollars;
      const reported = readUsage(usage);
      const tokens = reported && normalizeTokens(reported);
      return tokens?.input === undefined || tokens.output === undefined
        ? undefined
        : price(tokens, time, tierOf(notes));
    },
  };
}
