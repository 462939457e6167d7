import type { ExtraCount, Extras, Price, PricedCall } from '../model/prices.js';

/** Dollars for one unit. A tier's rate covers the whole call once its input is above `start`. */
export type Rate = number | { readonly base: number; readonly tiers: readonly { start: number; price: number }[] };

export const TOKEN_RATES = [
  'input_per_mtok',
  'output_per_mtok',
  'cache_read_per_mtok',
  'cache_write_per_mtok',
  'cache_write_1h_per_mtok',
  'reasoning_per_mtok',
  'input_audio_per_mtok',
  'input_image_per_mtok',
  'input_video_per_mtok',
  'cache_read_audio_per_mtok',
  'cache_read_image_per_mtok',
  'output_audio_per_mtok',
  'output_image_per_mtok',
  'output_video_per_mtok',
] as const;

/** Each unit is a count, the name of its rate, and how many of it the rate pays for. */
const FEES = [
  ['webSearches', 'per_web_search', 1],
  ['fileSearches', 'per_file_search', 1],
  ['mapsSearches', 'per_maps_search', 1],
  ['codeSessions', 'per_code_session', 1],
  ['imageToolCalls', 'per_image_tool_call', 1],
  ['citationTokens', 'citation_per_mtok', 1e6],
] as const;

const MEASURES = [
  ['images', 'per_image', 1],
  ['audioSeconds', 'per_audio_minute', 60],
  ['characters', 'per_million_characters', 1e6],
  ['pages', 'per_page', 1],
  ['rerankSearches', 'per_rerank_search', 1],
] as const;

export const FEE_RATES = FEES.map(([, name]) => name);
export const MEASURE_RATES = MEASURES.map(([, name]) => name);
export const RATE_NAMES = [...TOKEN_RATES, 'per_call', ...FEE_RATES, ...MEASURE_RATES] as const;
export type RateName = (typeof RATE_NAMES)[number];

/** A model's rates, under the names that they have in the config. */
export type Rates = { readonly [Name in RateName]?: Rate | undefined };

/** The rates that apply to one model, service tier and time. */
export interface Quote {
  readonly rates: Rates;
  /** Where the rates came from, in a few words for a person. */
  readonly source: string;
  /** The service tier, if it has no rates of its own. `rates` are then the least that it can cost. */
  readonly unpricedTier?: string | undefined;
}

export const pickRates = (rates: Rates, names: readonly RateName[]): Rates =>
  Object.fromEntries(names.flatMap((name) => (rates[name] === undefined ? [] : [[name, rates[name]]])));

export const baseOf = (rate: Rate) => (typeof rate === 'number' ? rate : rate.base);

export function scaled(rate: Rate, factor: number): Rate {
  if (typeof rate === 'number') return rate * factor;
  return { base: rate.base * factor, tiers: rate.tiers.map(({ start, price }) => ({ start, price: price * factor })) };
}

/** Halves the token rates. Tools cost the same in every tier. */
export function halved(rates: Rates): Rates {
  const halves = TOKEN_RATES.flatMap((name) => (rates[name] === undefined ? [] : [[name, scaled(rates[name], 0.5)]]));
  return { ...rates, ...Object.fromEntries(halves) };
}

/** Whether the rates can price a call, as opposed to only the tools that it runs. */
export function pricesCalls(rates: Rates): boolean {
  return (rates.input_per_mtok ?? rates.per_call) !== undefined || MEASURE_RATES.some((name) => name in rates);
}

/** Adds up one call's charges, and notes the first rate and the first count that it lacks. */
class Bill {
  microdollars = 0;
  lacksRate: string | undefined;
  lacksCount: string | undefined;
  readonly #rates: Rates;
  readonly #inputTokens: number;
  readonly #isSum: boolean;

  constructor(rates: Rates, { tokens, isSum = false }: PricedCall) {
    this.#rates = rates;
    this.#inputTokens = tokens.input ?? 0;
    this.#isSum = isSum;
  }

  /** Charges for `count` millionths of the rate's unit. */
  add(count: number, rate: Rate | undefined): void {
    if (count <= 0 || rate === undefined) return;
    const tier = typeof rate === 'number' ? undefined : rate.tiers.findLast(({ start }) => this.#inputTokens > start);
    if (tier && this.#isSum) this.lacksCount ??= 'the size of each call';
    this.microdollars += count * (tier && !this.#isSum ? tier.price : baseOf(rate));
  }

  /** Like `add`, for a unit that needs a rate of its own. Without one, it costs at least `least`. */
  addAt(count: number, name: RateName, least?: Rate): void {
    const isFree = least === 0 && this.#rates.output_per_mtok === 0;
    if (count > 0 && this.#rates[name] === undefined && !isFree) this.lacksRate ??= name;
    this.add(count, this.#rates[name] ?? least);
  }
}

const NO_EXTRAS: Extras = {};

/** Prices as much of a call as its counts and the rates allow. */
export function priceAt({ rates, source, unpricedTier }: Quote, call: PricedCall): Price {
  const { input, output, extras } = call.tokens;
  const bill = new Bill(rates, call);
  if (rates.input_per_mtok !== undefined) {
    addTokens(bill, rates, call);
    if ((input === undefined && rates.input_per_mtok !== 0) || (output === undefined && rates.output_per_mtok !== 0))
      bill.lacksCount = 'token counts';
  } else {
    const measures = MEASURES.filter(([, name]) => rates[name] !== undefined);
    if (measures.length > 0 && measures.every(([count]) => extras?.[count] === undefined))
      bill.lacksCount = `the amount that ${measures[0]?.[1]} applies to`;
  }
  if (rates.per_call !== undefined) {
    bill.add(1e6, rates.per_call);
    if (call.isSum && rates.per_call !== 0) bill.lacksCount ??= 'the number of calls';
  }
  if (extras) {
    const amount = (count: ExtraCount, per: number) => ((extras[count] ?? 0) * 1e6) / per;
    for (const [count, name, per] of MEASURES) bill.add(amount(count, per), rates[name]);
    for (const [count, name, per] of FEES) bill.addAt(amount(count, per), name);
  }
  const { microdollars, lacksRate, lacksCount } = bill;
  return {
    nanodollars: microdollars === 0 && (lacksRate ?? lacksCount) ? undefined : Math.round(microdollars * 1000),
    source,
    lacksRate: unpricedTier === undefined ? lacksRate : `the ${unpricedTier} tier`,
    lacksCount,
  };
}

/** Charges each token once, at the most specific rate that it has. */
function addTokens(bill: Bill, rates: Rates, { tokens }: PricedCall): void {
  const { input = 0, output = 0, cacheRead, cacheWrite, cacheWriteHour, reasoning, extras = NO_EXTRAS } = tokens;
  const { input_per_mtok: inputRate, output_per_mtok: outputRate } = rates;
  const readRate = rates.cache_read_per_mtok ?? inputRate;
  const writeRate = rates.cache_write_per_mtok ?? inputRate;
  let fresh = Math.max(0, input - cacheRead - cacheWrite);
  let cached = cacheRead;
  let written = Math.max(0, output - reasoning);

  if (extras !== NO_EXTRAS) {
    /** Splits one kind of input into its fresh and cached tokens. What does not fit in the fresh input was cached. */
    const split = (all = 0, statedCached = 0) => {
      const fromCache = Math.min(cached, Math.max(statedCached, all - fresh));
      const own = Math.min(fresh, Math.max(0, all - fromCache));
      cached -= fromCache;
      fresh -= own;
      return [own, fromCache] as const;
    };
    const [audio, cachedAudio] = split(extras.inputAudio, extras.cachedAudio);
    const [image, cachedImage] = split(extras.inputImage, extras.cachedImage);
    const [video, cachedVideo] = split(extras.inputVideo);
    bill.addAt(audio, 'input_audio_per_mtok', inputRate);
    bill.add(image, rates.input_image_per_mtok ?? inputRate);
    bill.add(video, rates.input_video_per_mtok ?? inputRate);
    const cachedRate = (own: Rate | undefined, uncached: Rate | undefined) =>
      own ?? rates.cache_read_per_mtok ?? uncached ?? inputRate;
    bill.add(cachedAudio, cachedRate(rates.cache_read_audio_per_mtok, rates.input_audio_per_mtok));
    bill.add(cachedImage, cachedRate(rates.cache_read_image_per_mtok, rates.input_image_per_mtok));
    bill.add(cachedVideo, cachedRate(undefined, rates.input_video_per_mtok));
    for (const [count = 0, name] of [
      [extras.outputAudio, 'output_audio_per_mtok'],
      [extras.outputImage, 'output_image_per_mtok'],
      [extras.outputVideo, 'output_video_per_mtok'],
    ] as const) {
      bill.addAt(count, name, outputRate);
      written = Math.max(0, written - count);
    }
  }
  bill.add(fresh, inputRate);
  bill.add(cached, readRate);
  bill.add(cacheWrite - cacheWriteHour, writeRate);
  bill.add(cacheWriteHour, rates.cache_write_1h_per_mtok ?? writeRate);
  if (outputRate === undefined && written + reasoning > 0) bill.lacksRate ??= 'output_per_mtok';
  bill.add(written, outputRate);
  bill.add(reasoning, rates.reasoning_per_mtok ?? outputRate);
}
