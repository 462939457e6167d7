import { deflateRawSync, deflateSync, gzipSync } from 'node:zlib';
import { compress, init } from '@bokuweb/zstd-wasm';
import { context, SpanStatusCode, trace } from '@opentelemetry/api';
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decode } from '../../src/otlp/decode.js';
import { fromOtlpJson, toOtlpJson } from '../../src/otlp/encode.js';
import { BadRequest } from '../../src/otlp/request.js';
import { spansToProtobuf } from '../../src/otlp/write-protobuf.js';
import { captureNames, readCapture } from '../support/captures.js';
import { encode, itemsOf, payload, request, toDocument } from '../support/otlp.js';
import { refundRun, span, spanId, traceId } from '../support/spans.js';
import { streamedZstd } from '../support/zstd.js';

const text = fc.oneof(fc.string({ unit: 'grapheme', maxLength: 12 }), fc.string({ minLength: 120, maxLength: 260 }));
const hex = (bytes) =>
  fc
    .uint8Array({ minLength: bytes, maxLength: bytes })
    .filter((id) => id.some(Boolean))
    .map((id) => Buffer.from(id).toString('hex'));
const time = fc.bigInt(0n, 2n ** 64n - 1n).map(String);
const pairs = (value) => fc.uniqueArray(fc.record({ key: text, value }), { maxLength: 4, selector: ({ key }) => key });
const { value } = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.record({ stringValue: text }),
    fc.record({ boolValue: fc.boolean() }),
    fc.record({ intValue: fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n).map(String) }),
    fc.record({ intValue: fc.integer() }),
    fc.record({ doubleValue: fc.double().map((number) => (Number.isFinite(number) ? number + 0 : String(number))) }),
    fc.record({ bytesValue: fc.uint8Array().map((bytes) => Buffer.from(bytes).toString('base64')) }),
    fc.constant({}),
    fc.record({ arrayValue: fc.record({ values: fc.array(tie('value'), { maxLength: 3 }) }) }),
    fc.record({ kvlistValue: fc.record({ values: pairs(tie('value')) }) }),
  ),
}));
const attributes = pairs(value);
const origin = { resource: fc.record({ attributes }), scope: fc.record({ name: text, version: text }) };
const anySpan = fc.record(
  {
    ...origin,
    traceId: hex(16),
    spanId: hex(8),
    parentSpanId: hex(8),
    traceState: text,
    name: text,
    kind: fc.nat(5),
    startTimeUnixNano: time,
    endTimeUnixNano: time,
    attributes,
    droppedAttributesCount: fc.nat(),
    events: fc.array(fc.record({ name: text, timeUnixNano: time, attributes }), { maxLength: 2 }),
    links: fc.array(fc.record({ traceId: hex(16), spanId: hex(8), attributes }), { maxLength: 1 }),
    status: fc.record({ code: fc.nat(2), message: text }),
    flags: fc.nat(0x3ff),
  },
  { requiredKeys: ['traceId', 'spanId'] },
);
const anyLogRecord = fc.record(
  {
    ...origin,
    isLog: fc.constant(true),
    traceId: hex(16),
    spanId: hex(8),
    eventName: text,
    timeUnixNano: time,
    observedTimeUnixNano: time,
    severityText: text,
    body: value,
    attributes,
  },
  { requiredKeys: ['isLog'] },
);
const anyRequest = fc
  .oneof(fc.array(anySpan, { maxLength: 4 }), fc.array(anyLogRecord, { maxLength: 4 }))
  .map((items) => request(items));

function plainValue({ stringValue, boolValue, intValue, doubleValue, bytesValue, arrayValue, kvlistValue } = {}) {
  if (intValue !== undefined) return Number.isSafeInteger(Number(intValue)) ? Number(intValue) : BigInt(intValue);
  if (doubleValue !== undefined) return Number(doubleValue);
  if (arrayValue) return (arrayValue.values ?? []).map(plainValue);
  return kvlistValue ? plainPairs(kvlistValue.values) : (stringValue ?? boolValue ?? bytesValue ?? null);
}

/** If a key appears twice, the first wins. */
const plainPairs = (list = []) =>
  Object.fromEntries(list.toReversed().map((pair) => [pair.key ?? '', plainValue(pair.value)]));

/** What an OTLP/JSON document means, worked out with none of evalcol's code. */
function meaningOf(document) {
  return itemsOf(document).map((item) => {
    const common = {
      traceId: item.traceId ?? '',
      spanId: item.spanId ?? '',
      attributes: plainPairs(item.attributes),
      origin: [plainPairs(item.resource?.attributes), item.scope?.name ?? '', item.scope?.version ?? ''],
    };
    if (item.isLog) {
      return {
        ...common,
        name: item.eventName || (common.attributes['event.name'] ?? ''),
        time: BigInt(item.timeUnixNano ?? 0) || BigInt(item.observedTimeUnixNano ?? 0),
        body: plainValue(item.body),
      };
    }
    return {
      ...common,
      parentSpanId: item.parentSpanId ?? '',
      name: item.name ?? '',
      kind: item.kind ?? 0,
      start: BigInt(item.startTimeUnixNano ?? 0),
      end: BigInt(item.endTimeUnixNano ?? 0),
      droppedAttributes: item.droppedAttributesCount ?? 0,
      events: (item.events ?? []).map((event) => ({
        name: event.name ?? '',
        time: BigInt(event.timeUnixNano ?? 0),
        attributes: plainPairs(event.attributes),
      })),
      links: (item.links ?? []).map((link) => ({
        traceId: link.traceId,
        spanId: link.spanId,
        attributes: plainPairs(link.attributes),
      })),
      traceState: item.traceState ?? '',
      statusCode: item.status?.code ?? 0,
      statusMessage: item.status?.message ?? '',
      flags: item.flags ?? 0,
    };
  });
}

/** Reads every lazy part of what the decoder returned. */
function readAll({ spans, logs }) {
  const withValues = (item) => ({ ...item, attributes: item.attributes.toJSON() });
  const withOrigin = ({ origin: { resource, scope, scopeVersion } }) => [resource.toJSON(), scope, scopeVersion];
  return [
    ...spans.map((each) => ({
      ...withValues(each),
      events: each.events.map(withValues),
      links: each.links.map(withValues),
      traceState: each.traceState,
      origin: withOrigin(each),
    })),
    ...logs.map((each) => ({ ...withValues(each), origin: withOrigin(each) })),
  ];
}

const decodeJson = (body, signal = 'traces') =>
  decode({ signal, format: 'json', compression: 'none', body: Buffer.from(body) });

describe('a span that is queued as JSON and forwarded as protobuf', () => {
  async function forward(sent) {
    const queued = JSON.stringify(toOtlpJson(await decode(sent)));
    return toDocument({ signal: 'traces', format: 'protobuf', body: spansToProtobuf(fromOtlpJson(queued)) });
  }

  test('loses nothing, whatever it holds', () =>
    fc.assert(
      fc.asyncProperty(fc.array(anySpan, { maxLength: 4 }), async (spans) => {
        const sent = payload(request(spans));
        expect(meaningOf(await forward(sent))).toEqual(meaningOf(toDocument(sent)));
      }),
      { numRuns: 300 },
    ));

  test('loses nothing of recorded traffic', async () => {
    const payloads = captureNames().flatMap((name) => readCapture(name).payloads);
    for (const sent of payloads.filter(({ signal }) => signal === 'traces'))
      expect(meaningOf(await forward({ ...sent, compression: 'none' }))).toEqual(meaningOf(toDocument(sent)));
  });

  test('keeps a double beyond 2^53 a double, wherever it is', async () => {
    const double = (times) => ({ doubleValue: times * 2 ** 53 });
    const holding = (times) => [
      { key: '7', value: { arrayValue: { values: [double(-times), { intValue: '1' }] } } },
      { key: 'time', value: double(times) },
      { key: 'nested', value: { kvlistValue: { values: [{ key: 'time', value: double(100 * times) }] } } },
    ];
    const sent = [10, 20].map((first) => ({
      traceId: traceId(1),
      spanId: spanId(first),
      resource: { attributes: holding(first + 1) },
      attributes: holding(first + 2),
      events: [{ attributes: holding(first + 3) }],
      links: [{ traceId: traceId(9), spanId: spanId(9), attributes: holding(first + 4) }],
    }));
    expect(itemsOf(await forward(payload(request(sent))))).toMatchObject(sent);
  });

  test('does not claim to know whether its parent or a link is remote', async () => {
    const sent = { ...span(1), flags: 1, links: [{ traceId: traceId(9), spanId: spanId(9) }] };
    const body = spansToProtobuf((await decode(payload(request([sent])))).spans);
    const zeroLinkFlags = Buffer.from([(6 << 3) | 5, 0, 0, 0, 0]);
    expect(itemsOf(toDocument({ signal: 'traces', body }))).toMatchObject([{ flags: 1, links: sent.links }]);
    expect(body.includes(zeroLinkFlags)).toBe(true);
  });
});

describe('the selective decoder', () => {
  test("agrees with protobufjs's full decoder on any request", () =>
    fc.assert(
      fc.asyncProperty(anyRequest, async (document) => {
        const sent = payload(document, 'protobuf');
        expect(readAll(await decode(sent))).toEqual(meaningOf(toDocument(sent)));
      }),
      { numRuns: 300 },
    ));

  test('reads the same from JSON as from protobuf', () =>
    fc.assert(
      fc.asyncProperty(anyRequest, async (document) => {
        expect(readAll(await decode(payload(document, 'json')))).toEqual(readAll(await decode(payload(document))));
      }),
    ));

  test("agrees with protobufjs's full decoder on recorded traffic", async () => {
    for (const sent of captureNames().flatMap((name) => readCapture(name).payloads)) {
      expect(readAll(await decode({ ...sent, compression: 'none' }))).toEqual(meaningOf(toDocument(sent)));
    }
  });

  test('returns what went in, after spans are spilled to disk', () =>
    fc.assert(
      fc.asyncProperty(anyRequest, async (document) => {
        const sent = payload(document);
        const first = await decode(sent);
        expect(readAll(await decodeJson(JSON.stringify(toOtlpJson(first)), sent.signal))).toEqual(readAll(first));
      }),
    ));

  test.each([
    ['protobuf', ProtobufTraceSerializer],
    ['json', JsonTraceSerializer],
  ])("reads what the SDK's own serializer writes as %s", (format, serializer) => {
    const sdkValue = fc.oneof(
      text,
      fc.boolean(),
      fc.integer(),
      fc.integer().map((whole) => whole + 0.25),
      fc.array(text),
    );
    const sdkAttributes = fc.dictionary(fc.stringMatching(/^[a-z][a-z._]{0,30}$/), sdkValue, { noNullPrototype: true });
    return fc.assert(
      fc.asyncProperty(text, sdkAttributes, sdkAttributes, async (name, own, ofEvent) => {
        const finished = new InMemorySpanExporter();
        const tracer = new NodeTracerProvider({
          resource: resourceFromAttributes({ 'service.name': 'shop' }),
          spanProcessors: [new SimpleSpanProcessor(finished)],
        }).getTracer('scope', '1.2');
        const parent = tracer.startSpan('parent');
        const options = { attributes: own, startTime: [1_798_000_000, 123_456_789] };
        const child = tracer.startSpan(name, options, trace.setSpan(context.active(), parent));
        child.addEvent('event', ofEvent).setStatus({ code: SpanStatusCode.ERROR, message: name }).end();

        const body = Buffer.from(serializer.serializeRequest(finished.getFinishedSpans()));
        const [read] = readAll(await decode({ signal: 'traces', format, compression: 'none', body }));
        expect(read).toMatchObject({
          traceId: child.spanContext().traceId,
          spanId: child.spanContext().spanId,
          parentSpanId: parent.spanContext().spanId,
          name,
          start: 1_798_000_000_123_456_789n,
          statusCode: 2,
          statusMessage: name,
          origin: [{ 'service.name': 'shop' }, 'scope', '1.2'],
        });
        expect([read.attributes, read.events[0].attributes]).toEqual([own, ofEvent]);
      }),
    );
  });

  test.each(['protobuf', 'json'])('either refuses damaged %s or can read all that it accepts', (format) => {
    const intact = encode(request([...refundRun(), span(9, { events: [['e', { list: [1, { a: 2.5 }] }]] })]), format);
    const edits = fc.array(fc.tuple(fc.nat(intact.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
    return fc.assert(
      fc.asyncProperty(edits, fc.option(fc.nat(intact.length)), async (changes, cutAt) => {
        const body = Buffer.from(intact);
        for (const [at, byte] of changes) body[at] = byte;
        const sent = { signal: 'traces', format, compression: 'none', body: body.subarray(0, cutAt ?? undefined) };
        const result = await decode(sent).catch((error) => error);
        if (result instanceof Error) expect(result).toBeInstanceOf(BadRequest);
        else expect(readAll(result)).toHaveLength(result.spans.length);
      }),
      { numRuns: 2000 },
    );
  });
});

describe.each(['protobuf', 'json'])('one bad span in %s', (format) => {
  test.each([
    ['no trace id', { traceId: '' }, /trace_?id is missing/i],
    ['a span id of zeros', { spanId: spanId(0) }, /span_?id is missing or all zeros/i],
    ['a short trace id', { traceId: 'abcd' }, /must be 16 bytes/],
    ['a long parent id', { parentSpanId: traceId(5) }, /must be 8 bytes/],
  ])('with %s does not fail the others', async (_, fault, cause) => {
    const decoded = await decode(payload(request([span(1), { ...span(2), ...fault }, span(3)]), format));
    expect(decoded.spans.map((each) => each.spanId)).toEqual([spanId(1), spanId(3)]);
    expect(decoded).toMatchObject({ rejected: 1, message: expect.stringMatching(cause) });
  });
});

test('a value nested too deeply fails only its own span', async () => {
  let nested = { stringValue: 'x' };
  for (let depth = 0; depth < 70; depth++) nested = { arrayValue: { values: [nested] } };
  const decoded = await decode(
    payload(request([{ ...span(2), attributes: [{ key: 'k', value: nested }] }, span(3)]), 'json'),
  );
  expect(decoded).toMatchObject({ spans: [{ spanId: spanId(3) }], message: expect.stringMatching(/nested/) });
});

describe('OTLP/JSON as senders really write it', () => {
  const wrap = (fields) => `{"resourceSpans":[{"scopeSpans":[{"spans":[{${fields}}]}]}]}`;
  const ids = `"traceId":"${traceId(1)}","spanId":"${spanId(1)}"`;

  test('ids may be upper case or base64', async () => {
    const base64 = (id) => Buffer.from(id, 'hex').toString('base64');
    const fields = `"traceId":"${base64(traceId(0xabc))}","spanId":"00000000000000AB","parentSpanId":"${base64(spanId(7))}"`;
    expect((await decodeJson(wrap(fields))).spans).toMatchObject([
      { traceId: traceId(0xabc), spanId: spanId(0xab), parentSpanId: spanId(7) },
    ]);
  });

  test('a time or an integer written as a bare number keeps every digit', async () => {
    const fields = `${ids},"startTimeUnixNano":1798000000123456789,"attributes":[{"key":"n","value":{"intValue":9007199254740993}}]`;
    const [read] = (await decodeJson(wrap(fields))).spans;
    expect([read.start, read.attributes.get('n')]).toEqual([1798000000123456789n, 9007199254740993n]);
  });

  test('enums may be names, fields may be null or unknown, and a byte-order mark is ignored', async () => {
    const fields = `${ids},"kind":"SPAN_KIND_CLIENT","status":{"code":"STATUS_CODE_ERROR"},"events":null,"future":1`;
    expect((await decodeJson(`\ufeff${wrap(fields)}`)).spans).toMatchObject([{ kind: 3, statusCode: 2, events: [] }]);
  });

  test.each([
    ['{"resource_spans":[]}', /found "resource_spans" where this path takes "resourceSpans"/],
    ['{"resourceLogs":[]}', /found "resourceLogs"/],
    ['{"resourceSpans":{}}', /resourceSpans must be a list/],
    ['[]', /the body must be an object/],
    ['{"resourceSpans":[{"secret prompt', /not valid JSON, or is cut off/],
  ])('%s is refused with its cause, and without quoting it', async (body, cause) => {
    const { message } = await decodeJson(body).catch((error) => error);
    expect(message).toMatch(cause);
    expect(message).not.toContain('secret');
  });
});

await init();
const plain = payload(request([span(1, {}, { text: 'é'.repeat(100_000) })]));

describe.each([
  ['gzip', 'gzip', gzipSync(plain.body)],
  ['deflate', 'deflate', deflateSync(plain.body)],
  ['headerless deflate', 'deflate', deflateRawSync(plain.body)],
  ['zstd', 'zstd', Buffer.from(compress(plain.body))],
  ['streamed zstd', 'zstd', streamedZstd(plain.body)],
])('a %s body', (_, compression, body) => {
  const packed = { ...plain, compression, body };

  test('decodes to the same spans', async () => {
    expect(readAll(await decode(packed))).toEqual(readAll(await decode(plain)));
  });

  test('is measured after inflating', async () => {
    const enough = Math.max(plain.body.length, body.length);
    await expect(decode(packed, enough)).resolves.toMatchObject({ bytes: plain.body.length });
    await expect(decode(packed, plain.body.length - 1)).rejects.toMatchObject({ reason: 'too_large' });
  });

  test('is refused by name when it is cut off, or not compressed at all', async () => {
    for (const broken of [body.subarray(0, -12), Buffer.from('plain text')]) {
      await expect(decode({ ...packed, body: broken })).rejects.toThrow(`the body is not valid ${compression}`);
    }
  });
});

test.each(['protobuf', 'json'])('in %s, keys and values that differ in one letter are told apart', async (format) => {
  const word = 'abcdefghijklmnopqrstuvw';
  const variants = [...word].flatMap((letter) => [word.replace(letter, '_'), word.replace(letter, 'é'), letter]);
  const written = [...variants, ...variants].map((each, index) => ({ [each]: each, count: 7 ** (index % 12) }));
  const { spans } = await decode(payload(request(written.map((each, index) => span(index + 1, {}, each))), format));
  expect(spans.map((each) => each.attributes.toJSON())).toEqual(written);
});
