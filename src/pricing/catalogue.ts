import type { PriceCalculation, PriceContext } from '@pydantic/genai-prices';
import { sameJson } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import { catalogue, catalogueInUse, describeCatalogue } from './catalogue-file.js';
import { ratesOf, withSurcharges } from './catalogue-rates.js';
import { isBedrockId, nameForms, routeOf } from './model-names.js';
import type { Quote } from './rates.js';
import { atLeast } from './tiers.js';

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

export const isSelfHosted = (model: string, provider = '') =>
  SELF_HOSTED.test(routeOf(model) ?? '') || SELF_HOSTED.test(provider.toLowerCase());

/** The makers of the models whose provider the catalogue cannot infer from the name. */
const MAKERS: readonly (readonly [RegExp, string])[] = [
  [/^text-embedding-(3|ada)/, 'openai'],
  [/^(embed|rerank)-/, 'cohere'],
  [/^sonar/, 'perplexity'],
];

/** Sonnet 4 had the long-context rates of Sonnet 4.5, and the catalogue lists them for neither its maker nor a cloud. */
const SONNET_4 = /claude-(sonnet-4|4-sonnet)(-0|-2025.*)?$/;

const MINUTE = 60_000;

/** Returns a model's rates at a time, given in milliseconds since 1970. */
export type RateHistory = (time: number) => Quote;

/** A model of the catalogue. */
export interface CatalogueEntry {
  /** The service tiers that have rates of their own. */
  readonly tiers: readonly string[];
  /** `tier` is `''` for the standard rates. */
  history(tier: string): RateHistory;
}

type Lookup = (time: number, context?: PriceContext) => PriceCalculation;

/** A name is tried against thousands of patterns. Nothing longer than this is a model's name, or even its ARN. */
const MAX_NAME_LENGTH = 512;

/** Finds a model in the price catalogue. This is slow, so callers should cache the result. */
export function findInCatalogue(model: string, provider = ''): CatalogueEntry | undefined {
  if (model.length + provider.length > MAX_NAME_LENGTH || isSelfHosted(model, provider)) return undefined;
  const forms = nameForms(model);
  const named = [routeOf(model), provider.toLowerCase()].filter((name): name is string => Boolean(name));

  // A span's provider may name a framework or a client library (OpenAI's client is used with many providers). So the
  // attempt with `undefined` lets the catalogue infer the provider from the model's name.
  const hosts = named.flatMap((name) => catalogueId(name) ?? []);
  const resellers = catalogueId(provider.toLowerCase()) === 'openrouter' ? ['openrouter'] : [];
  const makers = MAKERS.flatMap(([pattern, id]) => (forms.some((form) => pattern.test(form)) ? [id] : []));
  // A host may put the maker in a model's id, as in Groq's `openai/gpt-oss-120b`, and that prefix is not a route.
  const hosted = hosts.length > 1 ? lookUp(forms.slice(0, 1), hosts.slice(1)) : undefined;
  const at =
    hosted?.(0).model.id.toLowerCase() === forms[0]
      ? hosted
      : lookUp(forms, [...(isBedrockId(forms) ? ['aws'] : []), ...resellers, ...hosts, undefined, ...makers]);
  if (!at) return undefined;
  const makersForms = SONNET_4.test(at(0).model.id) ? ['claude-sonnet-4-5'] : forms.slice(-1);
  return entryOf(at, lookUp(makersForms, [undefined]));
}

function lookUp(forms: readonly string[], providers: readonly (string | undefined)[]): Lookup | undefined {
  for (const providerId of providers) {
    for (const form of forms) {
      const at = (time: number, priceContext?: PriceContext) =>
        catalogue().calcPrice({}, form, { providerId, priceContext, timestamp: new Date(time) });
      const found = at(0);
      if (found) return (time, context) => at(time, context) ?? found;
    }
  }
  return undefined;
}

function catalogueId(name: string): string | undefined {
  const id = PROVIDER_IDS.find(([pattern]) => pattern.test(name))?.[1] ?? name.split('.')[0];
  return id ? catalogue().findProvider({ providerId: id })?.id : undefined;
}

function entryOf(at: Lookup, makerAt: Lookup | undefined): CatalogueEntry {
  const { model, provider } = at(0);
  const { refreshed } = catalogueInUse();
  const id = `${provider.id}/${model.id}`;
  const source = `${id} in ${describeCatalogue({ refreshed: refreshed?.kept.includes(id) ? undefined : refreshed })}`;
  // A provider that borrows another's entry, as Azure does OpenAI's, does not have its tiers.
  const variants = provider.models.includes(model) ? (model.price_variants ?? []) : [];
  const tierOf = ({ when }: { when: PriceContext }) => when.processing ?? when.service_tier;

  const quote = (time: number, context?: PriceContext): Quote => {
    const rates = ratesOf(at(time, context));
    return { rates: makerAt && !context ? withSurcharges(rates, ratesOf(makerAt(time))) : rates, source };
  };
  const quoteTier = (time: number, tier: string): Quote => {
    const variant = variants.find((each) => tierOf(each) === tier);
    if (!variant) return atLeast(quote(time), tier);
    const starts = variants.map((each) =>
      tierOf(each) !== tier
        ? Infinity
        : each.constraint?.type === 'start_date'
          ? Date.parse(each.constraint.start_date)
          : 0,
    );
    // A tier's rates start on the day when they were checked. They hold before it while the standard rates are the same.
    const checked = Math.max(time, Math.min(...starts));
    return sameJson(at(time).model_price, at(checked).model_price)
      ? quote(checked, variant.when)
      : atLeast(quote(time), tier);
  };
  const changes = Array.isArray(model.prices) || Array.isArray(makerAt?.(0).model.prices);
  return {
    tiers: [...new Set(variants.flatMap((each) => tierOf(each) ?? []))].filter((tier) => tier !== 'default'),
    history(tier) {
      if (tier) return byMinute((time) => quoteTier(time, tier));
      const fixed = changes ? undefined : quote(0);
      return fixed ? () => fixed : byMinute(quote);
    },
  };
}

/**
 * Prices change on a date or at a time of day, always on a whole minute. Traces finish out of order, so the rates of
 * several minutes are cached.
 */
export function byMinute<Value>(at: (time: number) => Value): (time: number) => Value {
  const ofMinute = memoize((minute) => at(Number(minute) * MINUTE), 16);
  let last: { readonly minute: number; readonly value: Value } | undefined;
  return (time) => {
    const minute = Math.floor(time / MINUTE);
    if (last?.minute !== minute) last = { minute, value: ofMinute(String(minute)) };
    return last.value;
  };
}
