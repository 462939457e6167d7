import type { Config } from '../config/load.js';
import { dig } from '../lib/json.js';
import { BUNDLED, catalogueInUse, describeCatalogue } from '../pricing/catalogue-file.js';
import { createPrices } from '../pricing/prices.js';
import { pickRates, RATE_NAMES, type Rate, type Rates } from '../pricing/rates.js';
import { requireConfig } from './config-file.js';
import { formatTable } from './table.js';

interface PricesOptions {
  readonly config?: string;
  readonly provider?: string;
  readonly json?: boolean;
}

/** Returns exit code 1 for a model that has no price. */
export async function showPrices(model: string | undefined, options: PricesOptions): Promise<number> {
  const { config } = await requireConfig(options.config, { offline: true, dryRun: true });
  const found = model === undefined ? undefined : findRates(config, model, options.provider);
  const { file, refreshed, problem } = catalogueInUse();
  if (problem) console.error(`Warning: ${problem}`);
  const catalogue = {
    kind: refreshed ? 'refreshed' : 'bundled',
    date: refreshed?.date ?? BUNDLED.date,
    source: refreshed?.source ?? `@pydantic/genai-prices ${BUNDLED.version}`,
    file,
    problem: problem ?? null,
  };
  const configured = Object.keys(config.prices);
  const overview = [
    `Prices come from ${describeCatalogue()} (${catalogue.source}).`,
    refreshed ? `It is in ${file}.` : `"evalcol prices update" writes a newer one to ${file}.`,
    ...(configured.length > 0 ? [`The config has its own prices for: ${configured.join(', ')}.`] : []),
  ];
  const lines = found ? describeRates(found) : overview;
  console.log(options.json ? JSON.stringify({ catalogue, ...(found ?? { configured }) }) : lines.join('\n'));
  return found?.rates === null ? 1 : 0;
}

function findRates(config: Config, model: string, provider: string | undefined) {
  const aliases = config.processors.map((each) => dig(each.config, 'model_aliases'));
  const alias = aliases.map((each) => (each instanceof Map ? each.get(model) : undefined)).find(Boolean);
  const priced_as: string = alias ?? model;
  const prices = createPrices(config.prices);
  const quote = (serviceTier?: string) =>
    prices.quote({ model: priced_as, requestModel: model, provider, serviceTier }, Date.now());
  const standard = quote();
  const tiers = [...new Set([...(standard?.tiers ?? []), 'batch'])].flatMap((tier) => {
    const found = quote(tier);
    return found && found.unpricedTier === undefined ? [[tier, rounded(found.rates)] as const] : [];
  });
  return {
    model,
    priced_as,
    source: standard?.source ?? null,
    rates: standard ? rounded(standard.rates) : null,
    tiers: Object.fromEntries(tiers),
  };
}

/** Converting the catalogue's units leaves noise in the last digits. */
function rounded(rates: Rates): Rates {
  const text = JSON.stringify(pickRates(rates, RATE_NAMES));
  return JSON.parse(text, (_, value) => (typeof value === 'number' ? Number(value.toPrecision(10)) : value));
}

function describeRates({ model, priced_as, source, rates, tiers }: ReturnType<typeof findRates>): string[] {
  const name = priced_as === model ? model : `${model} (an alias of ${priced_as})`;
  if (!rates)
    return [
      `${name} has no price in the config, or in ${describeCatalogue()}.`,
      'Name its --provider, run "evalcol prices update", or add it to prices in the config.',
    ];
  const columns = [rates, ...Object.values(tiers)];
  const rows = RATE_NAMES.filter((rate) => columns.some((each) => each[rate] !== undefined)).map((rate) => [
    rate,
    ...columns.map((each) => describeRate(each[rate])),
  ]);
  return [`${name}: ${source}`, '', ...formatTable([['US dollars', 'standard', ...Object.keys(tiers)], ...rows])];
}

function describeRate(rate: Rate | undefined): string {
  if (typeof rate !== 'object') return String(rate ?? '-');
  return [rate.base, ...rate.tiers.map(({ start, price }) => `${price} above ${start} tokens`)].join(', ');
}
