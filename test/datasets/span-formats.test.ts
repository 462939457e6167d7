import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { decode } from '../../src/otlp/decode.js';
import { captureNames, comparable, readCapture } from '../support/captures.js';
import { ROOT } from '../support/files.js';
import { payload, request } from '../support/otlp.js';
import { evaluateFiles } from '../support/process.js';
import { BASE_CONFIG } from '../support/service.js';
import { refundRun, traceId } from '../support/spans.js';

const rowsOf = async (files, flags) => {
  const { rows, code, stderr } = await evaluateFiles(BASE_CONFIG, files, { flags });
  expect(code, stderr).toBe(0);
  return rows;
};
const dump = (name) => ({ [name]: readFileSync(join(ROOT, 'test/fixtures/dumps', name)) });

const microseconds = (time) => Number(time / 1000n);
const iso = (time) => new Date(Number(time / 1_000_000n)).toISOString().replace('Z', `${`${time}`.slice(-6)}Z`);
const tags = (fields) =>
  Object.entries(fields).map(([key, value]) => ({ key, value: Array.isArray(value) ? JSON.stringify(value) : value }));
const STATUSES = ['UNSET', 'OK', 'ERROR'];

const asPython = (span) => ({
  name: span.name,
  context: { trace_id: `0x${span.traceId}`, span_id: `0x${span.spanId}` },
  parent_id: span.parentSpanId ? `0x${span.parentSpanId}` : null,
  start_time: iso(span.start),
  end_time: iso(span.end),
  status: { status_code: STATUSES[span.statusCode], description: span.statusMessage },
  attributes: span.attributes,
  dropped_attributes: span.droppedAttributes,
  events: span.events.map(({ name, time, attributes }) => ({ name, timestamp: iso(time), attributes })),
  resource: { attributes: span.origin.resource },
  instrumentation_scope: { name: span.origin.scope },
});

const asJaeger = (span) => ({
  spans: [
    {
      traceID: span.traceId.replace(/^0{1,8}/, ''),
      spanID: span.spanId,
      operationName: span.name,
      references: span.parentSpanId
        ? [{ refType: 'CHILD_OF', traceID: span.traceId.replace(/^0{1,8}/, ''), spanID: span.parentSpanId }]
        : [],
      startTime: microseconds(span.start),
      duration: microseconds(span.end) - microseconds(span.start),
      tags: tags({
        ...span.attributes.toJSON(),
        'otel.scope.name': span.origin.scope,
        'otel.status_description': span.statusMessage,
        'otel.dropped_attributes_count': span.droppedAttributes,
        error: span.statusCode === 2,
      }),
      logs: span.events.map(({ name, time, attributes }) => ({
        timestamp: microseconds(time),
        fields: tags({ event: name, ...attributes.toJSON() }),
      })),
      processID: 'p1',
    },
  ],
  processes: {
    p1: { serviceName: span.origin.resource.text('service.name'), tags: tags(span.origin.resource.toJSON()) },
  },
});

describe('the captures produce their expected rows when they are saved as', () => {
  const spans = [];
  const expected = [];
  const logs = {};
  beforeAll(async () => {
    for (const name of captureNames()) {
      const capture = readCapture(name);
      expected.push(...capture.expected);
      for (const [index, each] of capture.payloads.entries()) {
        if (each.signal === 'logs') logs[`${name}-${index}.${each.format === 'json' ? 'json' : 'pb'}`] = each.body;
        else spans.push(...(await decode({ ...each, compression: 'none' })).spans);
      }
    }
  });

  test.each([
    ["the Python SDK's spans", () => spans.map(asPython)],
    ["Jaeger's traces", () => ({ data: spans.map(asJaeger) })],
  ])('%s', async (_, convert) => {
    const rows = new Map((await rowsOf({ 'dump.json': convert(), ...logs })).map((row) => [row.id, row]));
    expect(rows.size).toBe(expected.length);
    expect(expected.map((wanted) => comparable(rows.get(wanted.trace_id), wanted))).toEqual(
      expected.map((wanted) => comparable(wanted, wanted)),
    );
  });
});

test.each(['openai-agents-console.json', 'frame.jsonl', 'frame.csv', 'frame-columns.json', 'frame-split.json'])(
  'the spans in %s make one row',
  async (name) => {
    expect(await rowsOf(dump(name))).toMatchObject([
      {
        input: 'Refund A-100.',
        output: 'A-100 is refunded.',
        tool_calls: [{ name: 'issue_refund', arguments: { order_id: 'A-100' }, result: 'done' }],
        usage: { input_tokens: 2000, output_tokens: 200, cache_read_tokens: 800 },
        cost_usd: 0.006,
        latency_ms: expect.closeTo(503, 0),
        flags: [],
      },
    ]);
  },
);

test('OTLP is read under the names and wrappers that other tools give it', async () => {
  const text = (trace) => Buffer.from(payload(request(refundRun(trace)), 'json').body).toString();
  const framed = [5, 6].flatMap((trace) => {
    const body = Buffer.from(payload(request(refundRun(trace)), 'protobuf').body);
    const length = Buffer.alloc(4);
    length.writeUInt32BE(body.length);
    return [length, body];
  });
  const rows = await rowsOf({
    'tempo.json': text(1).replace('resourceSpans', 'batches').replaceAll('scopeSpans', 'instrumentationLibrarySpans'),
    'tempo-v2.json': `{"trace":${text(2)}}`,
    'jaeger-v3.json': `{"result":${text(3)}}`,
    'snake.json': text(4).replace(/"\w+":/g, (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)),
    'collector.pb': Buffer.concat(framed),
  });
  expect(rows).toMatchObject([1, 2, 3, 4, 5, 6].map((trace) => ({ id: traceId(trace), cost_usd: 0.009, flags: [] })));
});

test('a list of spans is read however it spells ids and times', async () => {
  const attributes = { 'input.value': 'Q', 'output.value': 'A' };
  const pairs = Object.entries(attributes).map(([key, stringValue]) => ({ key, value: { stringValue } }));
  const [spanId, second] = ['a'.repeat(16), 1_780_000_000];
  const rows = await rowsOf({
    'js.json': {
      _spanContext: { traceId: traceId(1), spanId },
      startTime: [second, 0],
      endTime: [second, 5e8],
      attributes,
    },
    'zipkin.json': [{ traceId: traceId(2), id: spanId, timestamp: second * 1e6, duration: 5e5, tags: attributes }],
    'flat.json': [
      {
        traceId: traceId(3),
        spanId,
        startTimeUnixNano: `${second}000000000`,
        endTimeUnixNano: `${second}500000000`,
        attributes: pairs,
      },
    ],
    'nested.json': {
      trace_id: 'run-4',
      spans: [
        {
          span_id: 's',
          start_time: second,
          end_time: second + 0.5,
          attributes: { input: { value: 'Q' }, output: { value: 'A' } },
        },
      ],
    },
    'integers.json': `{"context":{"trace_id":${2n ** 127n + 1n},"span_id":7},"start_time":${second}000,"end_time":${second}500,"attributes":${JSON.stringify(attributes)}}`,
  });
  const ids = [traceId(1), traceId(2), traceId(3), 'run-4', `8${'0'.repeat(30)}1`];
  expect(rows).toMatchObject(
    ids.map((id) => ({ id, input: 'Q', output: 'A', latency_ms: 500, start_time: '2026-05-28T20:26:40.000Z' })),
  );
});

describe('Langfuse', () => {
  const TRACE = '0b5d6a52-7c1e-4c3b-9d55-0d8f4f6f7a10';
  const at = (second) => `2026-06-01T12:00:0${second}.000Z`;
  const generation = (id, second, fields) => ({
    id,
    traceId: TRACE,
    type: 'GENERATION',
    startTime: at(second),
    endTime: at(second + 1),
    model: 'gpt-4o',
    input: [{ role: 'user', content: 'Prompt around Q' }],
    output: { role: 'assistant', content: 'draft' },
    ...fields,
  });
  const calls = [
    generation('a', 0, { usage: { input: 1000, output: 100, unit: 'TOKENS' }, calculatedTotalCost: 0 }),
    generation('b', 2, {
      model: 'house-model',
      usageDetails: { input: 10, input_cache_read: 5, output: 1 },
      calculatedTotalCost: 0.5,
    }),
  ];
  const trace = {
    id: TRACE,
    timestamp: at(0),
    bookmarked: false,
    input: 'Q',
    output: 'A',
    sessionId: 's',
    tags: ['vip'],
  };
  const spend = {
    id: TRACE,
    llm_calls: 2,
    usage: { input_tokens: 1015, output_tokens: 101 },
    cost_usd: 0.5035,
    latency_ms: 3000,
    flags: [],
  };

  test("a call costs what was recorded, or where that is zero, our price; and the trace's own text is the row's", async () => {
    const whole = { ...spend, input: 'Q', output: 'A', session_id: 's', tags: ['vip'] };
    expect(await rowsOf({ 'trace.json': { ...trace, observations: calls } })).toMatchObject([whole]);
    expect(await rowsOf({ 'traces.jsonl': [trace], 'page.json': { data: calls, meta: {} } })).toMatchObject([whole]);
  });

  test('the blob storage export is read as a table', async () => {
    const header =
      'id,trace_id,type,parent_observation_id,start_time,end_time,level,input,output,provided_model_name,usage_details,total_cost';
    const table = `${header}\na,t,GENERATION,,2026-06-01 12:00:00.000000,2026-06-01 12:00:01.500000,ERROR,Q,A,gpt-4o,"{""input"":1000,""output"":100}",0\n`;
    expect(await rowsOf({ 'observations.csv': table })).toMatchObject([
      { id: 't', input: 'Q', cost_usd: 0.0035, latency_ms: 1500, error: true },
    ]);
  });

  test('an export that lacks observations produces rows that say so', async () => {
    const orphans = calls.map((call) => ({ ...call, parentObservationId: 'filtered-out' }));
    const alone = { ...trace, id: 'alone', observations: ['x'], totalCost: 0, latency: 1.5 };
    expect(await rowsOf({ 'a.jsonl': [...orphans, alone] })).toMatchObject([
      { id: TRACE, flags: ['missing_root', 'incomplete'] },
      {
        id: 'alone',
        output: 'A',
        cost_usd: null,
        latency_ms: 1500,
        flags: expect.arrayContaining(['missing_tool_calls']),
      },
    ]);
  });
});

test("LangSmith's runs make one row, and the counts that parents repeat are left out", async () => {
  const run = {
    trace_id: 'r',
    start_time: '2026-06-01T12:00:00',
    end_time: '2026-06-01T12:00:02',
    prompt_tokens: 1000,
    completion_tokens: 100,
  };
  const runs = [
    { ...run, id: 'r', run_type: 'chain', inputs: { question: 'Q' }, outputs: { answer: 'A' } },
    {
      ...run,
      id: 'm',
      parent_run_id: 'r',
      run_type: 'llm',
      extra: { metadata: { ls_model_name: 'gpt-4o', thread_id: 's' } },
    },
  ];
  expect(await rowsOf({ 'runs.jsonl': runs })).toMatchObject([
    { id: 'r', input: 'Q', output: 'A', session_id: 's', llm_calls: 1, cost_usd: 0.0035, latency_ms: 2000 },
  ]);
});
