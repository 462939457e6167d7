import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { decode } from '../../src/otlp/decode.js';
import { toOtlpJson } from '../../src/otlp/encode.js';
import { splitRequest } from '../../src/otlp/split.js';
import { splitByTrace } from '../../src/service/assembly/fragments.js';
import { partitionOf } from '../../src/service/cluster/router.js';
import { captureNames, readCapture } from '../support/captures.js';
import { payload, request } from '../support/otlp.js';
import { refundRun, span, traceId } from '../support/spans.js';

const groupOf = (id) => partitionOf(id, 3);
const fragmentsIn = async (each) => splitByTrace(await decode(each));
const asText = (fragments) =>
  Object.fromEntries([...fragments].map(([id, fragment]) => [id, JSON.stringify(toOtlpJson(fragment))]));

async function expectWhole(whole) {
  const fragments = await fragmentsIn(whole);
  const found = {};
  for (const [group, part] of await splitRequest(whole, fragments, groupOf)) {
    const own = asText(await fragmentsIn(part));
    expect(Object.keys(own).map(groupOf)).toEqual(Object.keys(own).map(() => group));
    Object.assign(found, own);
  }
  expect(found).toEqual(asText(fragments));
  return found;
}

test.each(['protobuf', 'json'])(
  'the parts of a request in %s hold every recorded span and log record as it was',
  async (format) => {
    const items = captureNames().flatMap((name) => readCapture(name).items());
    for (const isSpan of [true, false]) {
      const whole = payload(request(items.filter((item) => 'startTimeUnixNano' in item === isSpan)), format);
      expect(new Set(Object.keys(await expectWhole(whole)).map(groupOf)).size).toBeGreaterThan(1);
    }
  },
);

test('a compressed request with an invalid span in it keeps its valid ones', async () => {
  const items = [1, 2, 3, 4, 5].flatMap((trace) => [...refundRun(trace), { ...span(9, { trace }), traceId: 'ab' }]);
  const plain = payload(request(items));
  expect(Object.keys(await expectWhole({ ...plain, compression: 'gzip', body: gzipSync(plain.body) }))).toHaveLength(5);
});

test('a request for one partition is passed on unchanged', async () => {
  const whole = payload(request(refundRun()));
  expect((await splitRequest(whole, await fragmentsIn(whole), groupOf)).get(groupOf(traceId(1)))).toBe(whole);
});

test('a trace id keeps its partition in every version', () => {
  expect([1, 2, 3, 4].map((trace) => partitionOf(traceId(trace), 16))).toEqual([6, 12, 10, 9]);
});
