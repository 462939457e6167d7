import { createRequire } from 'node:module';
import { calcPrice, waitForUpdate } from '@pydantic/genai-prices';
import { expect, test } from 'vitest';
import { costEstimator } from '../../src/judges/cost-estimate.js';
import { UNKNOWN_TOKENS } from '../../src/model/prices.js';
import { BUNDLED } from '../../src/pricing/catalogue-file.js';
import { createPrices, priceList } from '../../src/pricing/prices.js';

const time = Date.UTC(2026, 10, 1);
const priceOf = (model, tokens, { list, ...call } = {}) =>
  createPrices(list).price({ model, time, tokens: { ...UNKNOWN_TOKENS, output: 0, ...tokens }, ...call });

test('the date of the bundled catalogue is that of the installed version: if not, update both', () => {
  const { dependencies } = createRequire(import.meta.url)('../../package.json');
  expect(dependencies['@pydantic/genai-prices']).toBe(BUNDLED.version);
});

test("every tier in the catalogue costs what the catalogue's own calculator says", async () => {
  const tiers = (await waitForUpdate()).flatMap(({ id, models }) =>
    models.flatMap((model) =>
      (model.price_variants ?? []).map(({ when }) => ({ provider: id, model: model.id, when })),
    ),
  );
  let compared = 0;
  for (const { provider, model, when } of tiers) {
    const serviceTier = when.processing ?? when.service_tier;
    const usage = { input_tokens: 300_000, cache_read_tokens: 100_000 };
    const theirs = calcPrice(usage, model, { providerId: provider, priceContext: when, timestamp: new Date(time) });
    if (!serviceTier || !theirs?.model_price.input_mtok) continue;
    const ours = priceOf(model, { input: 300_000, cacheRead: 100_000 }, { provider, serviceTier });
    expect([model, serviceTier, ours.nanodollars / 1e9]).toEqual([
      model,
      serviceTier,
      expect.closeTo(theirs.total_price, 8),
    ]);
    compared++;
  }
  expect(compared).toBeGreaterThan(150);
});

test("a cloud's long-context rates follow the maker's, in proportion and for the cache too", () => {
  const tokens = { input: 300_000, cacheRead: 100_000, output: 1000 };
  const dollars = (region) => priceOf(`${region}.anthropic.claude-sonnet-4-5-20250929-v1:0`, tokens).nanodollars / 1e9;
  expect([dollars('global'), dollars('us')]).toEqual([1.2825, expect.closeTo(1.2825 * 1.1, 8)]);
});

test("the user's long-context and batch rates apply, and a batch with none costs half", () => {
  const own = { input_per_mtok: 2, output_per_mtok: 10, long_context: { above_tokens: 1000, input_per_mtok: 4 } };
  const list = { own, tiered: { ...own, tiers: { batch: { input_per_mtok: 0.5 } } } };
  const microdollars = (model, input, serviceTier) =>
    priceOf(model, { input }, { list, serviceTier }).nanodollars / 1000;
  expect([microdollars('own', 1000), microdollars('own', 2000)]).toEqual([2000, 8000]);
  expect([microdollars('own', 1000, 'batch'), microdollars('tiered', 1000, 'batch')]).toEqual([1000, 500]);
});

test('a model priced for input only cannot price output', () => {
  const list = { embedder: { input_per_mtok: 1 } };
  expect(priceOf('embedder', { input: 10 }, { list })).toMatchObject({
    lacksRate: undefined,
    source: 'prices.embedder',
  });
  expect(priceOf('embedder', { input: 10, output: 1 }, { list }).lacksRate).toBe('output_per_mtok');
});

test.each([[{}], [{ output_per_mtok: 1 }], [{ tiers: { fast: {} } }], [{ per_search: 1 }], [{ per_call: -1 }]])(
  'the entry %j is refused',
  (entry) => expect(priceList.safeParse({ model: entry }).success).toBe(false),
);

test("a judge's call costs its gateway's charge, or its tier's rates, and is unknown in a tier with none", () => {
  const { actual } = costEstimator({ api: { pricedAs: 'openai' }, model: 'gpt-4.1', max_tokens: 100 }, createPrices());
  const costs = [{}, { cost: 0.005 }, { service_tier: 'priority' }, { service_tier: 'scale' }].map((more) =>
    actual({ prompt_tokens: 1000, completion_tokens: 100, ...more }, time),
  );
  expect(costs).toEqual([2_800_000, 5_000_000, 4_900_000, undefined]);
});
