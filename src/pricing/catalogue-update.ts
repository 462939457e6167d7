import { mkdir, open, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { Provider } from '@pydantic/genai-prices';
import { z } from 'zod';
import { messageOf, SetupError } from '../lib/errors.js';
import { parseJson } from '../lib/json.js';
import {
  asRefreshedFile,
  BUNDLED,
  checksumOf,
  chooseCatalogue,
  describeCatalogue,
  loadProviders,
  priceLibrary,
  type RefreshedFile,
} from './catalogue-file.js';

function isPattern(text: string): boolean {
  try {
    return Boolean(new RegExp(text));
  } catch {
    return false;
  }
}

const pattern = z.string().refine(isPattern, 'expected a regular expression');
const match: z.ZodType = z.lazy(() =>
  z.union([
    z.strictObject({ regex: pattern }),
    ...['equals', 'starts_with', 'ends_with', 'contains'].map((test) => z.strictObject({ [test]: z.string() })),
    ...['and', 'or'].map((join) => z.strictObject({ [join]: z.array(match) })),
  ]),
);
const amount = z.number().nonnegative();
const rates = z.record(
  z.string(),
  z.union([amount, z.object({ base: amount, tiers: z.array(z.object({ start: amount, price: amount })) })]),
);
const conditional = z.array(z.object({ prices: rates }));
const published = z
  .array(
    z.object({
      id: z.string().min(1),
      api_pattern: pattern,
      model_match: match.optional(),
      provider_match: match.optional(),
      fallback_model_providers: z.array(z.string()).optional(),
      models: z.array(
        z.object({
          id: z.string().min(1),
          match,
          prices: z.union([rates, conditional.min(1)]),
          price_variants: conditional.optional(),
        }),
      ),
    }),
  )
  .refine((providers) => providers.some(({ models }) => models.length > 0), 'it lists no models');

interface UpdateOptions {
  /** Names the data in messages, and in the file. It must hold no secret. */
  readonly source: string;
  readonly file: string;
  /** As `YYYY-MM-DD`. */
  readonly today: string;
  /** Accepts data that seems older than the catalogue in use. */
  readonly force?: boolean | undefined;
}

/**
 * Checks a catalogue, and makes it the refreshed file. The data is in the published format, or is a copy of another
 * machine's refreshed file. This replaces the library's data, so the process must price nothing before or after it.
 */
export async function installCatalogue(text: string, { source, file, today, force }: UpdateOptions) {
  const bundled = (await priceLibrary().waitForUpdate()) ?? [];
  const data = parseJson(text);
  const refuse = (reason: string) => new SetupError(`${source} is not used: ${reason}. The prices are unchanged`);
  if (data === undefined) throw refuse('it is not JSON');
  const copy = asRefreshedFile(data);
  const given = (copy?.providers ?? data) as readonly Provider[];
  const mistake = findMistake(given);
  if (mistake) throw refuse(`it is not a price catalogue (${mistake})`);

  const date = copy?.date ?? today;
  if (date < BUNDLED.date) throw refuse(`it would be dated ${date}, before ${describeCatalogue({})}`);
  const { refreshed: current } = chooseCatalogue(file);
  if (!force && (date < (current?.date ?? '') || seemsOlder(given, current?.providers ?? bundled, today)))
    throw refuse(`it seems older than ${describeCatalogue({ refreshed: current })}. To use it anyway, add --force`);

  const { providers, kept } = withBundledModels(given, bundled);
  const content = { date, source, kept: [...(copy?.kept ?? []), ...kept], providers };
  await writeAtomically(file, { ...content, sha256: checksumOf(content) });
  const known = new Set(modelIds(bundled));
  const models = modelIds(providers);
  return { file, date, source, models: models.length, added: models.filter((id) => !known.has(id)).length };
}

const modelIds = (providers: readonly Provider[]) =>
  providers.flatMap(({ id, models }) => models.map((model) => `${id}/${model.id}`));

/** Checks the data's shape, and then that the library can price every model in it. */
function findMistake(providers: readonly Provider[]): string | undefined {
  const [issue] = published.safeParse(providers).error?.issues ?? [];
  if (issue) return [issue.path.join('.'), issue.message].filter(Boolean).join(': ');
  try {
    loadProviders(providers);
    for (const provider of providers) {
      for (const model of provider.models) {
        const periods = Array.isArray(model.prices) ? model.prices : [{ prices: model.prices }];
        const variants = (model.price_variants ?? []).map(({ prices }) => ({ ...periods.at(-1)?.prices, ...prices }));
        for (const prices of [...periods.map((period) => period.prices), ...variants]) {
          const models = [{ id: model.id, match: { equals: 'model' }, prices }];
          priceLibrary().calcPrice({}, 'model', { provider: { ...provider, models } });
        }
      }
    }
  } catch (error) {
    return messageOf(error).slice(0, 300);
  }
  return undefined;
}

/**
 * The published data has no date, and a copy of an old file looks new. But the data says when prices changed, and its
 * comments say when they were checked. An older file stops short in one or the other.
 */
function seemsOlder(given: readonly Provider[], current: readonly Provider[], today: string): boolean {
  return [/(?<="start_date":")20\d\d-\d\d-\d\d/g, /(?<!"start_date":")(?<=\s)20\d\d-\d\d-\d\d/g].some((dates) => {
    const [ours, theirs] = [given, current].map((providers) =>
      (JSON.stringify(providers).match(dates) ?? [])
        .filter((date) => date <= today)
        .sort()
        .at(-1),
    );
    return ours !== undefined && theirs !== undefined && ours < theirs;
  });
}

/** Adds the bundled models that the data lacks, after its own, so that an update never leaves a model unpriced. */
function withBundledModels(given: readonly Provider[], bundled: readonly Provider[]) {
  const listed = new Set(modelIds(given));
  const providers = given.map((provider) => {
    const old = bundled.find(({ id }) => id === provider.id);
    const missing = old?.models.filter(({ id }) => !listed.has(`${provider.id}/${id}`)) ?? [];
    return { ...old, ...provider, models: [...provider.models, ...missing] };
  });
  return {
    providers: [...providers, ...bundled.filter(({ id }) => !given.some((provider) => provider.id === id))],
    kept: modelIds(bundled).filter((id) => !listed.has(id)),
  };
}

async function writeAtomically(file: string, content: RefreshedFile): Promise<void> {
  const partial = `${file}.${process.pid}.partial`;
  try {
    await mkdir(dirname(file), { recursive: true });
    const handle = await open(partial, 'w');
    try {
      await handle.writeFile(JSON.stringify(content));
      await handle.sync();
    } finally {
      await handle.close();
    }
    await rename(partial, file);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw new SetupError(`Cannot write ${file}: ${messageOf(error)}. EVALCOL_PRICES_FILE names another place`);
  }
}
