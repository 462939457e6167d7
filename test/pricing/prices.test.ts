import { calcPrice } from '@pydantic/genai-prices';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createPrices } from '../../src/pricing/prices.js';

const JUNE = Date.UTC(2026, 5, 1);
const NO_DETAILS = { cacheRead: 0, cacheWrite: 0, cacheWriteHour: 0, reasoning: 0 };
const rate = (input_per_mtok) => ({ input_per_mtok, output_per_mtok: 1 });

/** Dollars per million input tokens, from a call of a thousand. */
function inputRate(model, { list, ...call } = {}) {
  const tokens = { ...NO_DETAILS, input: 1000, output: 0 };
  const nanodollars = createPrices(list).nanodollars({ model, time: JUNE, tokens, ...call });
  return nanodollars === undefined ? undefined : nanodollars / 1e6;
}

test("a call costs what the catalogue's own calculator says, with cache, tiers and dates", () => {
  const prices = createPrices();
  const models = fc.constantFrom(
    ['gpt-4o-mini', 'openai'],
    ['o3', 'openai'],
    ['claude-sonnet-4-5', 'anthropic'],
    ['claude-haiku-4-5', 'anthropic'],
    ['gemini-2.5-pro', 'google'],
    ['deepseek-chat', 'deepseek'],
  );
  const count = fc.nat(150_000);
  const times = fc.integer({ min: Date.UTC(2025, 0, 1), max: Date.UTC(2027, 0, 1) });
  fc.assert(
    fc.property(
      models,
      count,
      count,
      count,
      count,
      times,
      ([model, provider], fresh, cacheRead, cacheWrite, output, time) => {
        const input = fresh + cacheRead + cacheWrite;
        const usage = {
          input_tokens: input,
          cache_read_tokens: cacheRead,
          cache_write_tokens: cacheWrite,
          output_tokens: output,
        };
        const { total_price } = calcPrice(usage, model, { providerId: provider, timestamp: new Date(time) });
        const tokens = { ...NO_DETAILS, input, output, cacheRead, cacheWrite };
        expect(prices.nanodollars({ model, provider, time, tokens }) / 1e9).toBeCloseTo(total_price, 8);
      },
    ),
    { numRuns: 500 },
  );
});

test.each([
  ['gpt-4o', 2.5],
  ['gpt-4o-2024-08-06', 2.5],
  ['openai/gpt-4o', 2.5],
  ['openai:gpt-4o', 2.5],
  ['azure/GPT-4o', 2.5],
  ['gpt-4o-mini', 0.15],
  ['openai/gpt-4o-mini-2024-07-18', 0.15],
  ['models/gemini-2.5-flash', 0.3],
  ['claude-sonnet-4-20250514', 3],
  ['claude-sonnet-4@20250514', 3],
  ['bedrock/global.anthropic.claude-sonnet-4-5-20250929-v1:0', 3],
  ['us.anthropic.claude-3-5-haiku-20241022-v1:0', 0.8],
  ['arn:aws:bedrock:us-east-1:111122223333:inference-profile/us.anthropic.claude-3-5-haiku-20241022-v1:0', 0.8],
])('%s costs $%d per million', (model, dollars) => {
  expect(inputRate(model)).toBe(dollars);
});

test.each([
  [undefined],
  ['our-own-model'],
  ['arn:aws:bedrock:us-east-1:111122223333:application-inference-profile/a1b2c3'],
  ['ollama/gpt-oss-120b'],
])('%s is unpriced, not free', (model) => {
  expect(inputRate(model)).toBeUndefined();
});

test('a price that changed is taken from the time of the call', () => {
  const rates = [Date.UTC(2025, 4, 1), Date.UTC(2025, 6, 1)].map((time) => inputRate('o3', { time }));
  expect(rates).toEqual([10, 2]);
});

test("a client library's provider name is not mistaken for the model's provider", () => {
  expect(inputRate('claude-sonnet-4-20250514', { provider: 'openai' })).toBe(3);
});

test("the user's list comes before the catalogue, and its default after", () => {
  const list = { 'gpt-4o': rate(1), 'My-Model': rate(7), default: rate(9) };
  const models = ['gpt-4o-2024-08-06', 'gpt-4o-mini', 'vendor/my-model-20260101', 'my-model-mini'];
  expect(models.map((model) => inputRate(model, { list }))).toEqual([1, 0.15, 7, 9]);
});

test('a cache with no rate of its own costs as much as input', () => {
  const tokens = { ...NO_DETAILS, input: 1000, output: 0, cacheRead: 600, cacheWrite: 100 };
  expect(inputRate('mine', { list: { mine: rate(4) }, tokens })).toBe(4);
});
