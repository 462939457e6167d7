import type { PriceCalculation } from '@pydantic/genai-prices';
import { onDemand } from '../lib/libraries.js';
import { memoize } from '../lib/memo.js';
import { isBedrockId, nameForms, routeOf } from './model-names.js';
import type { Rates } from './rates.js';

const catalogue = onDemand<typeof import('@pydantic/genai-prices')>('@pydantic/genai-prices');

/** Maps provider names that the catalogue would miss or misread to the catalogue's ids. */
const PROVIDER_IDS: readonly (readonly [RegExp, string])[] = [
  [/^az(ure)?[._ -]|^azure/, 'azure'],
  [/bedrock|^aws/, 'aws'],
  [/^gcp\.|vertex|gemini|^google/, 'google'],
  [/^x[._-]?ai/, 'x-ai'],
];

/** A self-hosted model is never priced from the catalogue, which lists what cloud providers charge. */
export const SELF_HOSTED_PROVIDER = 'self-hosted';
const SELF_HOSTED = /^self-hosted$|ollama|vllm|lm[._ -]?studio|llama[._-]?cpp/;

const MINUTE = 60_000;

/** Returns a model's rates at a time, given in milliseconds since 1970. */
export type RateHistory = (time: number) => Rates;

/** Finds a model in the bundled price catalogue. This is slow, so callers should cache the result. */
export function findInCatalogue(model: string, provider = '', serviceTier = ''): RateHistory | undefined {
  const forms = nameForms(model);
  const named = [routeOf(model), provider.toLowerCase()].filter((name): name is string => Boolean(name));
  if (named.some((name) => SELF_HOSTED.test(name))) return undefined;

  // A span's provider may name a framework or a client library (OpenAI's client is used with many providers). So the
  // last attempt, `undefined`, lets the catalogue infer the provider from the model's name.
  const hosts = named.flatMap((name) => catalogueId(name) ?? []);
  const resellers = catalogueId(provider.toLowerCase()) === 'openrouter' ? ['openrouter'] : [];
  const providers = [...(isBedrockId(forms) ? ['aws'] : []), ...resellers, ...hosts, undefined];
  const priceContext = serviceTier ? { service_tier: serviceTier } : undefined;
  for (const providerId of providers) {
    for (const form of forms) {
      const at = (time: number) =>
        catalogue().calcPrice({}, form, { providerId, priceContext, timestamp: new Date(time) });
      const found = at(0);
      if (found) return history(found, at);
    }
  }
  return undefined;
}

function catalogueId(name: string): string | undefined {
  const id = PROVIDER_IDS.find(([pattern]) => pattern.test(name))?.[1] ?? name.split('.')[0];
  return id ? catalogue().findProvider({ providerId: id })?.id : undefined;
}

function history(found: PriceCalculation, at: (time: number) => PriceCalculation | null): RateHistory {
  const { prices, price_variants: variants = [] } = found.model;
  let rates = ratesOf(found);
  if (!Array.isArray(prices) && variants.every(({ constraint }) => !constraint)) return () => rates;
  // Prices change on a date or at a time of day, always on a whole minute. Traces finish out of order, so the rates of
  // several minutes are cached.
  const ofMinute = memoize((minute) => ratesOf(at(Number(minute) * MINUTE) ?? found), 16);
  let minute = 0;
  return (time) => {
    if (Math.floor(time / MINUTE) !== minute) {
      minute = Math.floor(time / MINUTE);
      rates = ofMinute(String(minute));
    }
    return rates;
  };
}

function ratesOf({ model_price: price }: PriceCalculation): Rates {
  return {
    input: price.input_mtok,
    output: price.output_mtok,
    cacheRead: price.cache_read_mtok,
    cacheWrite: price.cache_write_mtok,
    cacheWriteHour: price.cache_write_1h_mtok,
    reasoning: price.output_reasoning_mtok,
    call: price.requests_kcount,
  };
}
