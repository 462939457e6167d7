import { costEstimator } from '../judges/cost-estimate.js';
import { type JudgeSettings, judgeSettingsFor } from '../judges/settings.js';
import { asFields, asList, dig, isFields } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import { describeCatalogue } from '../pricing/catalogue-file.js';
import { createPrices, type PriceList } from '../pricing/prices.js';
import { check } from './check.js';
import type { Config } from './load.js';
import type { Registry } from './registry.js';
import type { ConfigSource } from './source.js';

interface JudgeOptions extends Pick<Config, 'processors' | 'pipelines'> {
  readonly prices: PriceList | undefined;
  /** No judge will be called, so none needs its secrets. */
  readonly isDryRun: boolean;
  readonly providers: Registry['judges'];
  readonly isOffline: boolean;
  readonly onlyJudge: string | undefined;
}

/** Checks the `judges` block. Returns, by name, the judges that a pipeline uses, or only `onlyJudge` if that is set. */
export function readJudges(
  source: ConfigSource,
  block: unknown,
  { processors, pipelines, prices, isDryRun, isOffline, onlyJudge, providers }: JudgeOptions,
): Map<string, JudgeSettings> {
  if (block != null && !isFields(block))
    source.error(['judges'], 'expected a map from name to judge, such as "main: { provider: mock }"');
  const defined = Object.keys(asFields(block) ?? {});
  const used = new Set(onlyJudge === undefined ? [] : [onlyJudge]);
  if (onlyJudge !== undefined && !defined.includes(onlyJudge))
    source.error(['judges'], `judge "${onlyJudge}" is not defined. ${suggest(onlyJudge, defined, 'Defined')}`);
  for (const { id, config } of processors) {
    const named = asList(dig(config, 'judge', 'judgeNames'))?.map(String);
    if (!named) continue;
    const path = ['processors', id, 'judge'];
    if (defined.length === 0)
      source.error(path, 'this needs a judge. Add one, such as "judges: { main: { provider: mock } }"');
    else if (named.length === 0 && defined.length > 1)
      source.error(path, `name the judge to use. Judges: ${defined.join(', ')}`);
    else
      for (const name of named.filter((each) => !defined.includes(each)))
        source.error(path, `judge "${name}" is not defined. ${suggest(name, defined, 'Defined')}`);
    if (onlyJudge === undefined && pipelines.some((each) => each.processors.includes(id)))
      for (const name of named.length > 0 ? named : defined) used.add(name);
  }

  const judges = new Map<string, JudgeSettings>();
  for (const name of defined) {
    const path = ['judges', name];
    if (isOffline && !used.has(name)) {
      source.ignore(path);
      continue;
    }
    if (!used.has(name) && processors.every(({ config }) => config !== undefined))
      source.warning(path, 'no evaluator uses this judge');
    if (isDryRun) for (const setting of ['api_key', 'headers']) source.ignore([...path, setting]);
    const written = dig(block, name) ?? {};
    const value = isDryRun ? { ...asFields(written), api_key: 'unused', headers: {} } : written;
    const settings = check(source, path, judgeSettingsFor(providers), value);
    if (settings?.cap && prices && costEstimator(settings, createPrices(prices)).worst(1, Date.now()) === undefined)
      source.error(
        [...path, 'cap'],
        `a cap needs the model's price, and this one has none in ${describeCatalogue()}. Add the model to prices`,
      );
    if (settings && used.has(name)) judges.set(name, settings);
  }
  return judges;
}
