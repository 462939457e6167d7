import { expect, test } from 'vitest';
import { Attributes } from '../../src/model/attributes.js';
import { exportedRow } from '../../src/model/row.js';
import { captureNames, readCapture } from '../support/captures.js';
import { testPipeline, tracesOf } from '../support/pipeline.js';
import { refundRun, traceId } from '../support/spans.js';

const rowsOf = (runs) => runs.map(({ row }) => exportedRow(row));

test('real traces of every producer give the same rows in one batch as each alone', async () => {
  const traces = (await Promise.all(captureNames().map((name) => tracesOf(readCapture(name).items())))).flat();
  const numbered = traces.map((trace, index) => ({ ...trace, id: traceId(index + 1) }));
  const pipeline = testPipeline();
  const alone = [];
  for (const trace of numbered) alone.push(...rowsOf(await pipeline.runTraces([trace])));
  expect(alone).toHaveLength(traces.length);
  expect(rowsOf(await pipeline.runTraces(numbered))).toEqual(alone);
});

function failingAt(key, { attributes }) {
  const values = {
    at(index) {
      if (attributes.keys[index] === key) throw new RangeError('a private prompt');
      return attributes.at(index);
    },
    isUnclosed: () => false,
  };
  return new Attributes(attributes.keys, values, 0);
}

test.each(['openinference.span.kind', 'llm.token_count.prompt', 'tool.name'])(
  'an error in reading %s affects only its own trace, and is logged once without its message',
  async (key) => {
    const pipeline = testPipeline();
    const traces = await tracesOf([1, 2, 3].flatMap((trace) => refundRun(trace)));
    const [first, , last] = rowsOf(await pipeline.runTraces(traces));
    for (const span of traces[1].spans) span.attributes = failingAt(key, span);

    const rows = rowsOf(await pipeline.runTraces(traces));
    expect(rows).toEqual([first, expect.objectContaining({ id: traceId(2), flags: ['unreadable'] }), last]);
    expect(pipeline.logged()).toEqual([expect.stringContaining(`${traceId(2)} could not be read (RangeError)`)]);
    expect(pipeline.wholeLog()).not.toContain('private');
  },
);
