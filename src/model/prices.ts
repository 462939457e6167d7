/** Tokens that are not text. Each count is a part of the call's input, cache reads or output. */
export const MEDIA_COUNTS = [
  'inputAudio',
  'inputImage',
  'inputVideo',
  'cachedAudio',
  'cachedImage',
  'outputAudio',
  'outputImage',
  'outputVideo',
] as const;

/** What a provider charges for on top of a call's tokens: the tools that it ran itself, and Perplexity's citations. */
export const FEE_COUNTS = [
  'webSearches',
  'fileSearches',
  'mapsSearches',
  'codeSessions',
  'imageToolCalls',
  'citationTokens',
] as const;

/** What a model is billed by when it is not billed by tokens. */
export const MEASURE_COUNTS = ['images', 'audioSeconds', 'characters', 'pages', 'rerankSearches'] as const;

export const EXTRA_COUNTS = [...MEDIA_COUNTS, ...FEE_COUNTS, ...MEASURE_COUNTS] as const;
export type ExtraCount = (typeof EXTRA_COUNTS)[number];

/** The counts that few calls have. */
export type Extras = { readonly [Name in ExtraCount]?: number | undefined };

/** Joins two reports of one call, and keeps the larger of each count. */
export function joinExtras(a: Extras | undefined, b: Extras | undefined): Extras | undefined {
  if (!a || !b) return a ?? b;
  const joined = { ...a };
  for (const name of EXTRA_COUNTS) if (b[name] !== undefined) joined[name] = Math.max(a[name] ?? 0, b[name]);
  return joined;
}

/** The tokens of one model call. Input includes cache reads and writes, and output includes reasoning. */
export interface Tokens {
  readonly input: number | undefined;
  readonly output: number | undefined;
  /** The producer's own total, which may hold tokens that it reports nowhere else. */
  readonly total?: number | undefined;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  /** The part of `cacheWrite` kept for an hour, which costs more. */
  readonly cacheWriteHour: number;
  readonly reasoning: number;
  readonly extras?: Extras | undefined;
}

export const UNKNOWN_TOKENS: Tokens = {
  input: undefined,
  output: undefined,
  total: undefined,
  cacheRead: 0,
  cacheWrite: 0,
  cacheWriteHour: 0,
  reasoning: 0,
  extras: undefined,
};

export interface PricedCall {
  readonly model: string | undefined;
  /** The name that was asked for, such as an Azure deployment. */
  readonly requestModel?: string | undefined;
  readonly provider?: string | undefined;
  readonly serviceTier?: string | undefined;
  /** Milliseconds since 1970: prices change. */
  readonly time: number;
  readonly tokens: Tokens;
  /** The tokens are those of several calls, so they do not show whether a long-context rate applied. */
  readonly isSum?: boolean | undefined;
}

/** What a call cost. With either gap, the amount is only a lower bound. */
export interface Price {
  /** Whole nano-dollars, which add up exactly. Undefined if nothing could be priced. */
  readonly nanodollars: number | undefined;
  /** Where the amount or its rates came from, in a few words for a person. */
  readonly source: string;
  /** What the call used that has no known rate. */
  readonly lacksRate: string | undefined;
  /** What the call is billed by that was not recorded. */
  readonly lacksCount: string | undefined;
}

export interface Prices {
  /** Prices as much of a call as is known. */
  price(call: PricedCall): Price;
  /** Whole nano-dollars, which add up exactly. Undefined if the call used anything that has no known price. */
  nanodollars(call: PricedCall): number | undefined;
}
