import { expect, test } from 'vitest';
import { decode } from '../../src/otlp/decode.js';
import { splitByTrace } from '../../src/service/assembly/fragments.js';
import { OpenTrace } from '../../src/service/assembly/open-trace.js';
import { SpanKeeper } from '../../src/service/assembly/span-buffer.js';
import { payload, request } from '../support/otlp.js';
import { span } from '../support/spans.js';

const text = 'x'.repeat(100_000);

/** One large request of two traces, which is all in memory. */
async function keepTwo() {
  const sent = payload(request([1, 2].map((trace) => span(1, { trace }, { text }))));
  const body = Buffer.from(sent.body);
  const decoded = await decode({ ...sent, body });
  const traces = decoded.spans.map((each) => {
    const trace = new OpenTrace(each.traceId, 0);
    trace.add(each);
    return trace;
  });
  const keeper = new SpanKeeper({}, () => Infinity);
  const place = { position: 0, end: body.length, receiver: 'otlp', receivedAt: 0, bytes: body.length };
  keeper.keep(place, splitByTrace(decoded), traces, decoded.free);
  return { keeper, traces, body };
}

test("a request's memory is freed when the last of its traces is spared, and no sooner", async () => {
  const { keeper, traces, body } = await keepTwo();
  keeper.spare(traces[0]);
  expect(keeper.atHand(traces[1]).spans[0].attributes.get('text')).toBe(text);
  keeper.spare(traces[1]);
  expect([body.length, keeper.memoryBytes]).toEqual([0, 0]);
});

test('spans that were gathered can still be read when all the traces of their request are spared', async () => {
  const { keeper, traces } = await keepTwo();
  const [{ spans }] = await keeper.gather([traces[0]]);
  for (const trace of traces) keeper.spare(trace);
  expect([keeper.memoryBytes, spans[0].attributes.get('text')]).toEqual([0, text]);
});
