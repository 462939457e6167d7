import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readDataset } from '../../src/datasets/rows-file.js';
import { SavedResult } from '../../src/offline/saved-result.js';
import { directoryWith, readLines } from '../support/files.js';
import { payload, request } from '../support/otlp.js';
import { evalcol } from '../support/process.js';
import { badSpans, goodRun, verdicts } from '../support/revisions.js';
import { startTestService } from '../support/service.js';
import { PRICES, tool } from '../support/spans.js';

const lines = (records) => records.map((record) => `${JSON.stringify(record)}\n`).join('');

async function evaluate(name, text) {
  const config = JSON.stringify({ processors: { cost: { max_usd: 2 } }, prices: PRICES });
  const cwd = directoryWith({ 'evalcol.yaml': config, [name]: text });
  await evalcol(['eval', name, '--config', 'evalcol.yaml', '--out', 'out'], { cwd });
  return { cwd, out: join(cwd, 'out'), scores: readLines(join(cwd, 'out/scores.jsonl')) };
}

test("eval and other readers of a service's rows keep each row's highest revision, in any order", async () => {
  const service = await startTestService();
  await service.play(goodRun(1), goodRun(2));
  await service.play(badSpans(1));
  for (const rows of [service.rows(), service.rows().toReversed()]) {
    const { cwd, scores } = await evaluate('rows.jsonl', lines(rows));
    expect(scores.map(({ value }) => value).sort()).toEqual([0.003, 3.003]);
    const read = readDataset({ path: join(cwd, 'rows.jsonl'), name: 'rows' }, String).rows;
    expect(read.map(({ row }) => [row.cost_usd, row.metadata]).sort()).toEqual([
      [0.003, {}],
      [3.003, {}],
    ]);
  }
});

test('the results that compare reads have the highest revision of each score', async () => {
  const { out, scores } = await evaluate('rows.jsonl', lines([{ id: 'a', trace_id: 'b', cost_usd: 1 }]));
  appendFileSync(
    join(out, 'scores.jsonl'),
    lines([3, 2].map((revision) => ({ ...scores[0], revision, value: revision }))),
  );
  expect([...new SavedResult(out).scores()]).toMatchObject([{ value: 3 }]);
});

test('eval scores a trace that lacks a parent span, since nothing more can come', async () => {
  const spans = [...goodRun(), tool(3, 'search', { parent: 50 })];
  const { scores } = await evaluate('spans.json', payload(request(spans), 'json').body.toString());
  expect(verdicts(scores)).toEqual({ cost: true });
});
