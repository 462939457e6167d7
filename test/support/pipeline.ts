import { decode } from '../../src/otlp/decode.js';
import { createComponents } from '../../src/pipelines/components.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { configOf } from './config.js';
import { testHost } from './host.js';
import { payload, request } from './otlp.js';
import { PRICES } from './spans.js';

/** Runs processors with no sockets, disk or waiting. `run` takes the spans and log records of any number of traces. */
export function testPipeline({ processors = {}, prices = PRICES, registry } = {}) {
  const host = testHost();
  const config = configOf({ receivers: { otlp: {} }, processors, exporters: { console: {} }, prices }, { registry });
  const { pipelines } = createComponents(config, host, new MemoryState());
  const runTraces = async (traces) =>
    (await pipelines.run(traces.map((trace) => ({ trace, receivers: ['otlp'] })))).exports.get('console');
  return { ...host, runTraces, run: async (items, format) => runTraces(await tracesOf(items, format)) };
}

export async function tracesOf(items, format = 'protobuf') {
  const decodeAll = (some) => decode(payload(request(some), format));
  const { spans } = await decodeAll(items.filter(({ isLog }) => !isLog));
  const { logs } = await decodeAll(items.filter(({ isLog }) => isLog));
  return [...new Set(spans.map(({ traceId }) => traceId))].map((id) => {
    const isOwn = ({ traceId }) => traceId === id;
    return { id, spans: spans.filter(isOwn), logs: logs.filter(isOwn) };
  });
}

export async function runOf(items, processors = {}) {
  const [run] = await testPipeline({ processors }).run(items);
  return run;
}

/** Returns the row of one trace, under the given `normalize` settings. */
export async function rowOf(items, normalize = {}) {
  return (await runOf(items, { normalize })).row;
}
