import { z } from 'zod';
import { type Rate, type Rates, TOKEN_RATES } from './rates.js';

const dollars = (what: string) => z.number().nonnegative().optional().describe(what);

const tokenRates = {
  input_per_mtok: dollars('For input that is not cached.'),
  output_per_mtok: dollars('For output, reasoning included. An embedding model needs none.'),
  cache_read_per_mtok: dollars('For input read from the cache. Defaults to the input price.'),
  cache_write_per_mtok: dollars('For input written to the cache. Defaults to the input price.'),
  cache_write_1h_per_mtok: dollars('For input cached for an hour. Defaults to the price of a cache write.'),
  reasoning_per_mtok: dollars('For reasoning. Defaults to the output price.'),
  input_audio_per_mtok: dollars('For audio input.'),
  input_image_per_mtok: dollars('For image input. Defaults to the input price.'),
  input_video_per_mtok: dollars('For video input. Defaults to the input price.'),
  cache_read_audio_per_mtok: dollars('For audio read from the cache. Defaults to the price of a cache read.'),
  cache_read_image_per_mtok: dollars('For images read from the cache. Defaults to the price of a cache read.'),
  output_audio_per_mtok: dollars('For audio output.'),
  output_image_per_mtok: dollars('For image output.'),
  output_video_per_mtok: dollars('For video output.'),
};

const longContext = z
  .strictObject({
    above_tokens: z.int().positive().describe('The rates apply to the whole of a call with more input than this.'),
    ...tokenRates,
  })
  .optional()
  .describe('Higher token rates for long prompts. A rate that is left out stays as it is.');

const tier = z
  .strictObject({ ...tokenRates, long_context: longContext })
  .refine((rates) => rates.input_per_mtok !== undefined, 'a tier needs input_per_mtok');

const entry = z
  .strictObject({
    ...tokenRates,
    citation_per_mtok: dollars("For Perplexity's citation tokens."),
    per_call: dollars('Dollars for each call, on top of any other rate.'),
    per_web_search: dollars('Dollars for each web search that the provider runs.'),
    per_file_search: dollars('Dollars for each file search that the provider runs.'),
    per_maps_search: dollars('Dollars for each call that is grounded in Google Maps.'),
    per_code_session: dollars("Dollars for each container of the provider's code interpreter that a call uses."),
    per_image_tool_call: dollars("Dollars for each image from the provider's image generation tool."),
    per_image: dollars('Dollars for each image from an image model.'),
    per_audio_minute: dollars('Dollars for each minute of transcribed audio.'),
    per_million_characters: dollars('Dollars for a million characters of text that is turned into speech.'),
    per_page: dollars('Dollars for each page that an OCR model reads.'),
    per_rerank_search: dollars('Dollars for each search unit of a reranker. A call that reports none is one.'),
    long_context: longContext,
    tiers: z
      .record(z.string(), tier)
      .optional()
      .describe('Token rates by service tier, such as `priority`, `flex`, `batch` or `fast`.'),
  })
  .refine((given) => Object.keys(given).length > 0, 'expected a rate, such as input_per_mtok')
  .refine(
    (given) => given.input_per_mtok !== undefined || (given.output_per_mtok ?? given.long_context) === undefined,
    'output_per_mtok and long_context need input_per_mtok beside them',
  );

/** The config's `prices`: rates in dollars, by model name. */
export const priceList = z.record(z.string(), entry);

export type PriceList = z.output<typeof priceList>;

/** One entry of the config's `prices`. */
export interface Listed {
  readonly name: string;
  readonly rates: Rates;
  readonly tiers: ReadonlyMap<string, Rates>;
}

/** Returns the entries by their names in lower case. */
export function readPriceList(list: PriceList): ReadonlyMap<string, Listed> {
  return new Map(
    Object.entries(list).map(([name, { tiers = {}, ...own }]) => [
      name.toLowerCase(),
      {
        name,
        rates: ratesOf(own),
        tiers: new Map(Object.entries(tiers).map(([tierName, rates]) => [tierName.toLowerCase(), ratesOf(rates)])),
      },
    ]),
  );
}

function ratesOf({ long_context: long, ...flat }: Omit<PriceList[string], 'tiers'>): Rates {
  const rates: { -readonly [Name in keyof Rates]: Rate | undefined } = { ...flat };
  if (!long) return rates;
  for (const name of TOKEN_RATES) {
    const price = long[name];
    const base = flat[name] ?? (/^(output|reasoning)/.test(name) ? flat.output_per_mtok : flat.input_per_mtok);
    if (price !== undefined && base !== undefined) rates[name] = { base, tiers: [{ start: long.above_tokens, price }] };
  }
  return rates;
}
