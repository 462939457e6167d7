import { fileURLToPath } from 'node:url';
import protobuf from 'protobufjs';

// OpenInference agent traces of six spans and about 19.8 KB: a root, three model calls and two tools. Each model call
// carries its history twice, flattened and as JSON. Every tenth trace leaks an SSN, so the scores can be checked.

export const leaks = (trace) => trace % 10 === 0;
export const traceId = (trace) =>
  (Math.imul(trace + 1, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0') + trace.toString(16).padStart(24, '0');

const schema = protobuf.loadSync(fileURLToPath(new URL('../test/support/otlp.proto', import.meta.url)));
// The deepest values that the benchmark sends are within evalcol's limit, but past this library's.
protobuf.util.recursionLimit = 1000;
const WORDS =
  'the customer order refund policy item delivered within days store credit return label carrier please check and for of a'.split(
    ' ',
  );
const PLACEHOLDER = 'ab'.repeat(16);

export function prose(length, seed) {
  let text = '';
  for (let n = seed; text.length < length; n = (n * 31 + 7) % 1009) text += `${WORDS[n % WORDS.length]} `;
  return text.trim();
}

function flatten(prefix, value) {
  if (typeof value !== 'object') return { [prefix]: value };
  return Object.assign({}, ...Object.entries(value).map(([key, each]) => flatten(`${prefix}.${key}`, each)));
}

const inOpenInference = ({ tool_calls, ...message }) => ({
  message: {
    ...message,
    ...(tool_calls && {
      tool_calls: tool_calls.map(({ id, function: call }) => ({ tool_call: { id, function: call } })),
    }),
  },
});

export const keyValues = (attributes) =>
  Object.entries(attributes).map(([key, value]) => ({
    key,
    value: typeof value === 'number' ? { intValue: value } : { stringValue: value },
  }));

function spansOf(leak) {
  const spans = [];
  const add = (name, start, end, attributes) =>
    spans.push({
      traceId: PLACEHOLDER,
      spanId: String(spans.length + 1).repeat(16),
      parentSpanId: name === 'agent' ? '' : '6'.repeat(16),
      name,
      kind: 1,
      startTimeUnixNano: `${1_798_000_000_000 + start}000000`,
      endTimeUnixNano: `${1_798_000_000_000 + end}000000`,
      attributes: keyValues({ 'session.id': 'session-1', 'user.id': 'user-1', ...attributes }),
      status: { code: 1 },
    });

  const question = prose(300, 1);
  const answer = `${prose(380, 2)} in 5 to 10 days${leak ? ', SSN 321-54-9876' : ''}`;
  const messages = [
    { role: 'system', content: prose(1330, 3) },
    { role: 'user', content: question },
  ];
  for (const [step, tool] of ['lookup_order', 'issue_refund', undefined].entries()) {
    const call = {
      id: `call_${step}`,
      type: 'function',
      function: { name: tool, arguments: '{"order_id":"A-1042","amount":49.5}' },
    };
    const reply = tool ? { role: 'assistant', tool_calls: [call] } : { role: 'assistant', content: answer };
    const usage = { prompt_tokens: 600 + 200 * step, completion_tokens: 40 };
    add('ChatCompletion', 1000 * step, 1000 * step + 800, {
      'openinference.span.kind': 'LLM',
      'llm.system': 'openai',
      'llm.model_name': 'gpt-4o-mini-2024-07-18',
      'llm.invocation_parameters': '{"model":"gpt-4o-mini"}',
      'input.value': JSON.stringify({ model: 'gpt-4o-mini', messages }),
      'output.value': JSON.stringify({
        id: `chatcmpl-${step}`,
        model: 'gpt-4o-mini-2024-07-18',
        choices: [{ message: reply }],
        usage,
      }),
      ...flatten('llm.input_messages', messages.map(inOpenInference)),
      ...flatten('llm.output_messages', [inOpenInference(reply)]),
      'llm.token_count.prompt': usage.prompt_tokens,
      'llm.token_count.completion': usage.completion_tokens,
    });
    if (!tool) break;
    const result = JSON.stringify({ order_id: 'A-1042', note: prose(230, step) });
    add(tool, 1000 * step + 810, 1000 * step + 990, {
      'openinference.span.kind': 'TOOL',
      'tool.name': tool,
      'input.value': call.function.arguments,
      'output.value': result,
    });
    messages.push(reply, { role: 'tool', tool_call_id: call.id, content: result });
  }
  add('agent', 0, 2900, { 'openinference.span.kind': 'AGENT', 'input.value': question, 'output.value': answer });
  return spans;
}

const resource = { attributes: [{ key: 'service.name', value: { stringValue: 'bench-agent' } }] };
const scope = { name: 'openinference.instrumentation.openai' };
const encode = (type, value) =>
  Buffer.from(schema.lookupType(type).encode(schema.lookupType(type).fromObject(value)).finish());
const field = (number, parts) => {
  const length = parts.reduce((sum, part) => sum + part.length, 0);
  return [
    protobuf.Writer.create()
      .uint32((number << 3) | 2)
      .uint32(length)
      .finish(),
    ...parts,
  ];
};

/** Each span is encoded once, as the bytes before and after its trace id. */
const FORMATS = {
  protobuf: {
    type: 'application/x-protobuf',
    id: (hex) => Buffer.from(hex, 'hex'),
    span(span) {
      const ids = Object.fromEntries(
        ['traceId', 'spanId', 'parentSpanId'].map((key) => [key, Buffer.from(span[key], 'hex')]),
      );
      return Buffer.concat(field(2, [encode('Span', { ...span, ...ids })]));
    },
    request: (parts) =>
      field(1, [
        ...field(1, [encode('Resource', resource)]),
        ...field(2, [...field(1, [encode('Scope', scope)]), ...parts]),
      ]),
  },
  json: {
    type: 'application/json',
    id: (hex) => Buffer.from(hex),
    span: (span) => Buffer.from(`,${JSON.stringify(span)}`),
    request: ([first, ...rest]) => [
      Buffer.from(
        `{"resourceSpans":[{"resource":${JSON.stringify(resource)},"scopeSpans":[{"scope":${JSON.stringify(scope)},"spans":[`,
      ),
      first.subarray(1),
      ...rest,
      Buffer.from(']}]}]}'),
    ],
  },
};

/**
 * Numbers the spans of traces 0, 1, 2… consecutively. `body` builds the request for a range of span numbers, so traces
 * straddle requests as real ones do. `reshape` changes the spans of every trace.
 */
export function workload(format = 'protobuf', reshape = (spans) => spans) {
  const { type, id, span, request } = FORMATS[format];
  const split = (bytes) => [
    bytes.subarray(0, bytes.indexOf(id(PLACEHOLDER))),
    bytes.subarray(bytes.indexOf(id(PLACEHOLDER)) + id(PLACEHOLDER).length),
  ];
  const templates = [false, true].map((leak) => reshape(spansOf(leak)).map((each) => split(span(each))));
  const spansPerTrace = templates[0].length;
  const body = (from, to) => {
    const parts = [];
    for (let n = from; n < to; n++) {
      const trace = Math.floor(n / spansPerTrace);
      const [before, after] = templates[Number(leaks(trace))][n % spansPerTrace];
      parts.push(before, id(traceId(trace)), after);
    }
    return Buffer.concat(request(parts));
  };
  return { type, spansPerTrace, body };
}
