import type { PriceCalculation } from '@pydantic/genai-prices';
import { baseOf, type Rate, type RateName, type Rates, scaled, TOKEN_RATES } from './rates.js';

/** Maps each of the catalogue's keys to our rate, with the number of our units that the catalogue's price pays for. */
const KEYS: readonly (readonly [key: string, name: RateName, units?: number])[] = [
  ['input_mtok', 'input_per_mtok'],
  ['output_mtok', 'output_per_mtok'],
  ['cache_read_mtok', 'cache_read_per_mtok'],
  ['cache_write_mtok', 'cache_write_per_mtok'],
  ['cache_write_1h_mtok', 'cache_write_1h_per_mtok'],
  ['output_reasoning_mtok', 'reasoning_per_mtok'],
  ['input_audio_mtok', 'input_audio_per_mtok'],
  ['input_image_mtok', 'input_image_per_mtok'],
  ['input_video_mtok', 'input_video_per_mtok'],
  ['cache_audio_read_mtok', 'cache_read_audio_per_mtok'],
  ['cache_image_read_mtok', 'cache_read_image_per_mtok'],
  ['output_audio_mtok', 'output_audio_per_mtok'],
  ['output_image_mtok', 'output_image_per_mtok'],
  ['output_video_mtok', 'output_video_per_mtok'],
  ['output_citation_mtok', 'citation_per_mtok'],
  ['requests_kcount', 'per_call', 1000],
  ['web_searches_kcount', 'per_web_search', 1000],
  ['storage_searches_kcount', 'per_file_search', 1000],
  ['code_executions_kcount', 'per_code_session', 1000],
  ['rerank_searches_kcount', 'per_rerank_search', 1000],
  ['audio_hours', 'per_audio_minute', 60],
  ['input_audio_hours', 'per_audio_minute', 60],
  ['input_mchars', 'per_million_characters'],
  ['input_document_kpages', 'per_page', 1000],
];

type OpenRates = { -readonly [Name in RateName]?: Rate | undefined };

/** Reads the rates of a catalogue entry, and adds those that the entry only implies. */
export function ratesOf({ model, model_price: prices }: PriceCalculation): Rates {
  const rates: OpenRates = {};
  for (const [key, name, units = 1] of KEYS)
    if (prices[key] !== undefined) rates[name] = scaled(prices[key], 1 / units);
  const imply = (name: RateName, rate: Rate | undefined) => {
    if (rate !== undefined) rates[name] ??= rate;
  };
  // Gemini has one input rate unless it lists another for audio. A speech or image model has only one kind of output.
  if (/gemini/.test(model.id)) imply('input_audio_per_mtok', rates.input_per_mtok);
  if (/tts/.test(model.id)) imply('output_audio_per_mtok', rates.output_per_mtok);
  if (/gpt-image/.test(model.id)) imply('output_image_per_mtok', rates.output_per_mtok);
  // Perplexity's fee for a request pays for its searches.
  if (rates.per_call !== undefined) imply('per_web_search', 0);
  return rates;
}

/**
 * A cloud that resells a model follows its maker's surcharges, which the catalogue often lists only for the maker. They
 * are applied in proportion, because the cloud's own rates may be higher, as in a single region.
 */
export function withSurcharges(resold: Rates, maker: Rates): Rates {
  const rates: OpenRates = { ...resold };
  const { input_per_mtok: input } = resold;
  if (input === undefined || !maker.input_per_mtok) return resold;
  if (maker.cache_write_1h_per_mtok !== undefined)
    rates.cache_write_1h_per_mtok ??= scaled(
      maker.cache_write_1h_per_mtok,
      baseOf(input) / baseOf(maker.input_per_mtok),
    );
  if (typeof input !== 'number') return rates;
  for (const name of TOKEN_RATES) {
    const [own, makers] = [rates[name], maker[name]];
    if (typeof own === 'number' && typeof makers === 'object' && makers.base > 0)
      rates[name] = scaled(makers, own / makers.base);
  }
  return rates;
}
