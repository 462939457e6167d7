import fc from 'fast-check';
import { expect, test } from 'vitest';
import { captureNames, readCapture } from '../support/captures.js';
import { MINUTE, startTestService } from '../support/service.js';

/** Sends the requests and returns the new rows. `mark` changes the trace ids, so that one service can be reused. */
async function rowsAfter(service, requests, mark) {
  const marked = (id = '') => id && mark.toString(16).padStart(4, '0') + id.slice(4);
  const before = service.rows().length;
  for (const { items, format } of requests) {
    const own = items.map((item) => ({ ...item, traceId: marked(item.traceId) }));
    for (const isLog of [undefined, true])
      await service.send(
        own.filter((item) => item.isLog === isLog),
        format,
      );
  }
  await service.wait(MINUTE / 10);
  const rows = service.rows().slice(before);
  return rows
    .map(({ id, trace_id: _, ...row }) => ({ ...row, id: id.slice(4) }))
    .sort((a, b) => a.id.localeCompare(b.id));
}

/**
 * Generates requests with the spans in any order, split anywhere, in either format, and some sent twice. Log records
 * keep their relative order, because nothing else orders a prompt's messages within one millisecond.
 */
function deliveriesOf(items) {
  const plan = fc.record({
    size: fc.integer({ min: 1, max: 8 }),
    format: fc.constantFrom('protobuf', 'json'),
    twice: fc.boolean(),
  });
  const shuffled = fc.shuffledSubarray(items, { minLength: items.length }).map((mixed) => {
    const logs = items.filter(({ isLog }) => isLog);
    return mixed.map((item) => (item.isLog ? logs.shift() : item));
  });
  return fc.tuple(shuffled, fc.array(plan, { minLength: 1, maxLength: 4 })).map(([left, plans]) => {
    const requests = plans.map((each) => ({ ...each, items: left.splice(0, each.size) }));
    return [...requests, { items: left, format: 'protobuf' }, ...requests.filter(({ twice }) => twice)];
  });
}

/** A producer that sends a span again with more in it does depend on order, because the first copy is kept. */
function sendsEachSpanOnce(name) {
  const spans = readCapture(name)
    .items()
    .filter(({ isLog }) => !isLog);
  return new Set(spans.map(({ traceId, spanId }) => traceId + spanId)).size === spans.length;
}

test.each(captureNames().filter(sendsEachSpanOnce))(
  'the rows of %s do not depend on order, batching, resends or format',
  async (name) => {
    const service = await startTestService({ service: { assembly: { rootless_quiet: '6s', tool_quiet: '6s' } } });
    const capture = readCapture(name);
    const items = capture.items();
    let mark = 1;
    const rows = await rowsAfter(service, [{ items, format: 'protobuf' }], mark);
    expect(rows).toHaveLength(capture.expected.length);
    await fc.assert(
      fc.asyncProperty(deliveriesOf(items), async (requests) => {
        expect(await rowsAfter(service, requests, ++mark)).toEqual(rows);
      }),
      { numRuns: 5, endOnFailure: true },
    );
  },
);
