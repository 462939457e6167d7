import { report } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { costOf } from '../usage.js';
import { keyValues, workload } from '../workload.js';
import { beginnings, endings } from './open-traces.js';

/** The allowed cost ratio for ten times the size. A quadratic cost would give 100. */
const TENFOLD = { unit: 'x', must: 20, aim: 12 };
const QUIET_MS = 250;

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const idOf = (index) => `e${index.toString(16).padStart(15, '0')}`;
const nested = (depth) =>
  depth === 0 ? { intValue: 1 } : { kvlistValue: { values: [{ key: 'in', value: nested(depth - 1) }] } };

/** Adds `count` spans, in groups of one model call and nine tool calls. `parentOf` can nest them. */
const withSpans =
  (count, parentOf = () => undefined) =>
  (spans) => [
    ...times(count, (index) => {
      const { startTimeUnixNano, parentSpanId, ...span } = spans[index % 10 === 0 ? 0 : 1];
      const at = (offset) => String(BigInt(startTimeUnixNano) + BigInt(1000 * index + offset));
      return {
        ...span,
        spanId: idOf(index),
        parentSpanId: parentOf(index) ?? parentSpanId,
        startTimeUnixNano: at(0),
        endTimeUnixNano: at(500),
      };
    }),
    ...spans,
  ];
const withAttributes = (more) => (spans) =>
  spans.map((span) => ({ ...span, attributes: [...span.attributes, ...more] }));
const numbered = (count) =>
  keyValues(Object.fromEntries(times(count, (index) => [`app.field.${index}`, `value ${index}`])));
const deep = (depth) => times(20, (index) => ({ key: `app.tree.${index}`, value: nested(depth) }));

/** `unit(size)` describes one unit of work. Each measurement sends `units` large ones, or ten times as many small. */
const DIMENSIONS = {
  'spans a request': { size: 512, units: 12, unit: (size) => ({ traces: Math.round(size / 6), batch: size }) },
  'spans a trace': { size: 1000, units: 6, unit: (size) => ({ reshape: withSpans(size - 6) }) },
  'depth of spans': {
    size: 1000,
    units: 6,
    unit: (size) => ({ reshape: withSpans(size, (index) => (index + 1 < size ? idOf(index + 1) : undefined)) }),
  },
  'attributes a span': {
    size: 1000,
    units: 30,
    unit: (size) => ({ reshape: withAttributes(numbered(size)), batch: 6 }),
  },
  'depth of values': { size: 6, units: 200, unit: (size) => ({ reshape: withAttributes(deep(size)), batch: 60 }) },
  'open traces': { size: 3000, units: 1, unit: (size) => ({ traces: size, phases: [beginnings, endings] }) },
};

/** Returns the CPU-seconds that one unit costs, after a warm-up. */
function costPerUnit(options, { traces = 1, batch = 512, reshape, phases }, units) {
  return withTarget({ ...options, quietMs: QUIET_MS }, {}, async (service) => {
    const senders = (phases ?? [workload('protobuf', reshape)]).map((spans) => new Sender(service, spans, batch));
    // The phases alternate for each unit. Sending one request at a time keeps each trace's root last.
    const turns = phases ? units : 1;
    const send = async () => {
      for (let turn = 0; turn < turns; turn++)
        for (const sender of senders) await sender.saturate((traces * units) / turns, 1);
      await service.settled(senders[0].sent);
    };
    await send();
    const { cpu } = await costOf([service], send);
    await service.check(senders[0].sent);
    return cpu / units;
  });
}

export async function scaling(options) {
  for (const [name, { size, units, unit }] of Object.entries(DIMENSIONS)) {
    const small = await costPerUnit(options, unit(size), 10 * units);
    const large = await costPerUnit(options, unit(10 * size), units);
    const detail = `${(1000 * small).toFixed(1)} ms of CPU at ${size}, and ${(1000 * large).toFixed(1)} at ${10 * size}`;
    report(options, `Cost of ten times the ${name}`, large / small, TENFOLD, detail);
  }
}
