import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { waitForUpdate } from '@pydantic/genai-prices';
import { expect, test } from 'vitest';
import { BUNDLED, checksumOf } from '../../src/pricing/catalogue-file.js';
import { directoryWith } from '../support/files.js';
import { evalcol, evaluateFiles, startProcess, writeConfig } from '../support/process.js';
import { startServer } from '../support/servers.js';

const NEW_MODEL = { id: 'gpt-new', match: { equals: 'gpt-new' }, prices: { input_mtok: 3, output_mtok: 9 } };
const catalogueOf = (...models) => [{ id: 'openai', name: 'OpenAI', api_pattern: 'x', models }];
const ROW = { id: 'a', output: 'Hi', model: 'gpt-new', usage: { input_tokens: 1000, output_tokens: 100 } };

function machine(files = {}) {
  const cwd = directoryWith(files);
  const file = join(cwd, 'data/prices.json');
  const env = { EVALCOL_PRICES_FILE: file };
  const prices = (...args) => evalcol(['prices', ...args], { cwd, env });
  const show = async (...args) => JSON.parse((await prices(...args, '--json')).stdout);
  const score = () =>
    evaluateFiles('processors: { cost: { max_usd: 1 } }', { 'rows.jsonl': JSON.stringify(ROW) }, { env });
  return { cwd, file, env, prices, show, score };
}

test("a model's rates are shown with their source, after aliases, and a model with none exits 1", async () => {
  const config = {
    processors: { normalize: { model_aliases: { prod: 'gpt-4.1' } } },
    prices: { own: { input_per_mtok: 1 } },
  };
  const { prices, show } = machine({ 'other.yaml': JSON.stringify(config) });
  expect(await show('prod', '--config', 'other.yaml')).toMatchObject({
    priced_as: 'gpt-4.1',
    source: `openai/gpt-4.1 in the bundled catalogue of ${BUNDLED.date}`,
    rates: { input_per_mtok: 2, per_web_search: 0.01 },
    tiers: { priority: { input_per_mtok: 3.5 } },
  });
  expect((await prices('own', '-c', 'other.yaml')).stdout).toMatch(/^own: prices\.own\n.*input_per_mtok +1 /s);
  expect(await prices('gpt-new')).toMatchObject({ code: 1, stdout: expect.stringContaining(BUNDLED.date) });
});

test('an update from a URL prices new models offline and in the service, and stores no secret', async () => {
  // The published file is the bundled data, without the types of its constraints.
  const published = JSON.parse(
    JSON.stringify(await waitForUpdate()).replace(/,"type":"(start_date|time_of_date)"/g, ''),
  );
  published.find(({ id }) => id === 'openai').models.unshift(NEW_MODEL);
  const server = await startServer(() => ({ body: published }));
  const { cwd, file, env, prices, score } = machine();
  const updated = await prices('update', `${server.url}/data.json?token=hunter2`, '--json');
  const { date, added } = JSON.parse(updated.stdout);
  expect(added).toBe(1);
  expect(updated.stdout + readFileSync(file, 'utf8')).not.toContain('hunter2');
  expect((await score()).rows).toMatchObject([{ cost_usd: 0.0039 }]);

  writeConfig(cwd);
  expect((await startProcess(cwd, env)).output.log.join()).toContain(`the refreshed catalogue of ${date}`);
  expect(server.requests).toHaveLength(1);
});

test('a file that lacks models keeps their bundled rates, and can be copied to another machine', async () => {
  const first = machine({ 'new.json': JSON.stringify(catalogueOf(NEW_MODEL)) });
  await first.prices('update', 'new.json');
  const second = machine();
  await second.prices('update', first.file);
  expect((await second.show('gpt-new')).source).toContain('refreshed');
  expect(await second.show('gpt-4o')).toMatchObject({
    source: expect.stringContaining('bundled'),
    rates: { input_per_mtok: 2.5 },
  });
});

test.each([
  [{ status: 404 }, 'HTTP 404'],
  [{ body: '[{"id":' }, 'not JSON'],
  [{ body: [] }, 'lists no models'],
  [{ body: catalogueOf({ ...NEW_MODEL, prices: { input_mtok: -1 } }) }, '0.models.0.prices'],
  [{ body: catalogueOf({ ...NEW_MODEL, prices: { cache_write_1h_mtok: 1 } }) }, 'not a price catalogue'],
])('a bad download writes nothing (%#)', async (reply, reason) => {
  const { file, prices } = machine();
  const { url } = await startServer(() => reply);
  expect(await prices('update', url)).toMatchObject({ code: 2, stderr: expect.stringContaining(reason) });
  expect(existsSync(file)).toBe(false);
});

test('data that is older than the catalogue in use needs --force', async () => {
  const old = catalogueOf({ ...NEW_MODEL, price_comments: 'Checked on 2025-03-01.' });
  const { prices } = machine({ 'old.json': JSON.stringify(old) });
  expect(await prices('update', 'old.json')).toMatchObject({ code: 2, stderr: expect.stringContaining('seems older') });
  expect((await prices('update', 'old.json', '--force')).code).toBe(0);
});

test.each([
  ['damaged', (text) => text.replace('"input_mtok":3,"output_mtok":9', '"input_mtok":0,"output_mtok":9')],
  [
    'from 2026-01-01',
    (text) => {
      const old = { ...JSON.parse(text), date: '2026-01-01' };
      return JSON.stringify({ ...old, sha256: checksumOf(old) });
    },
  ],
])('a refreshed file that is %s is ignored, with a warning', async (reason, change) => {
  const { file, prices, score } = machine({ 'new.json': JSON.stringify(catalogueOf(NEW_MODEL)) });
  await prices('update', 'new.json');
  writeFileSync(file, change(readFileSync(file, 'utf8')));
  expect(await score()).toMatchObject({
    rows: [{ cost_usd: null }],
    stderr: expect.stringContaining(`because it is ${reason}`),
  });
});
