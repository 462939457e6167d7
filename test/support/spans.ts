import { anyValue, keyValues } from './otlp.js';

// Builders for test spans. Ids are small numbers, and times are milliseconds from `EPOCH`.

export const EPOCH = Date.UTC(2026, 5, 1);

export const traceId = (number) => number.toString(16).padStart(32, '0');
export const spanId = (number) => number.toString(16).padStart(16, '0');
const nanoseconds = (ms) => `${EPOCH + ms}000000`;

function origin({ trace = 1, service = 'agent', resource, scope = 'test' }) {
  return {
    traceId: traceId(trace),
    resource: { attributes: keyValues({ 'service.name': service, ...resource }) },
    scope: { name: scope },
  };
}

/** By default span 1 is the root, and span N runs inside it for the Nth tenth of a second. */
export function span(id, options = {}, attributes = {}) {
  const { parent = id === 1 ? undefined : 1, name = `span ${id}`, error, events = [], kind = 1 } = options;
  const [start, end] = options.at ?? (id === 1 ? [0, 10_000] : [100 * id, 100 * id + 90]);
  return {
    ...origin(options),
    spanId: spanId(id),
    parentSpanId: parent ? spanId(parent) : '',
    name,
    kind,
    startTimeUnixNano: nanoseconds(start),
    endTimeUnixNano: nanoseconds(end),
    attributes: keyValues(attributes),
    droppedAttributesCount: options.dropped ?? 0,
    events: events.map(([eventName, values]) => ({
      name: eventName,
      timeUnixNano: nanoseconds(start),
      attributes: keyValues(values),
    })),
    status: error ? { code: 2, message: error } : {},
    flags: options.remoteParent ? 0x300 : 0x100,
  };
}

export function logRecord(ofSpan, eventName, body, options = {}) {
  return {
    ...origin(options),
    isLog: true,
    spanId: spanId(ofSpan),
    eventName,
    timeUnixNano: nanoseconds(options.at ?? 0),
    body: anyValue(body),
  };
}

const asText = (value) => (value === undefined || typeof value === 'string' ? value : JSON.stringify(value));

function openInference(kind, id, { input, output, attributes, ...options }, own = {}) {
  return span(id, options, {
    'openinference.span.kind': kind,
    'input.value': asText(input),
    'output.value': asText(output),
    ...own,
    ...attributes,
  });
}

export const agent = (id, options = {}) => openInference('AGENT', id, options);
export const chain = (id, options = {}) => openInference('CHAIN', id, options);
export const tool = (id, name, options = {}) => openInference('TOOL', id, { name, ...options }, { 'tool.name': name });

export function retriever(id, documents, options = {}) {
  const flat = documents.map((text, index) => [`retrieval.documents.${index}.document.content`, text]);
  return openInference('RETRIEVER', id, options, Object.fromEntries(flat));
}

export const user = (content) => ({ role: 'user', content });
export const says = (content) => ({ role: 'assistant', content });
export const toolResult = (id, content) => ({ role: 'tool', tool_call_id: id, content: asText(content) });

/** Builds an assistant message with tool calls, each `[id, name, arguments]`. */
export function asks(...calls) {
  return {
    role: 'assistant',
    content: null,
    tool_calls: calls.map(([id, name, given = {}]) => ({
      id,
      type: 'function',
      function: { name, arguments: asText(given) },
    })),
  };
}

/** Builds a model call with a `prompt` and a `reply` of OpenAI messages, and `tokens` as `[input, output]`. */
export function llm(id, { model = 'test-model', prompt, reply, tokens = [], ...options } = {}) {
  return openInference(
    'LLM',
    id,
    { input: prompt && { messages: prompt }, output: reply && { choices: [{ message: reply }] }, ...options },
    { 'llm.model_name': model, 'llm.token_count.prompt': tokens[0], 'llm.token_count.completion': tokens[1] },
  );
}

/** Builds a model call that is a trace of its own, unless `span` is over 1. It costs $0.003 at the test prices. */
export function sdkCall(trace, { span: number = 1, model = 'test-model', tokens = [1000, 100], ...options } = {}) {
  const { id, requested, cached, reply, user: userId, session, ...others } = options;
  return span(
    number,
    { trace, ...others },
    {
      'gen_ai.operation.name': 'chat',
      'gen_ai.request.model': requested ?? model,
      'gen_ai.response.model': model,
      'gen_ai.response.id': id,
      'gen_ai.usage.input_tokens': tokens[0],
      'gen_ai.usage.output_tokens': tokens[1],
      'gen_ai.usage.cache_read.input_tokens': cached,
      'gen_ai.output.messages':
        reply && JSON.stringify([{ role: 'assistant', parts: [{ type: 'text', content: reply }] }]),
      'user.id': userId,
      'session.id': session,
    },
  );
}

/** Builds a whole run, in the order that its spans end: a model call, its tool, a second call, and the root. */
export function refundRun(trace = 1, answer = 'Refunded.') {
  const question = user('Refund A-1.');
  const request = asks(['c1', 'issue_refund', { order_id: 'A-1' }]);
  return [
    llm(2, { trace, prompt: [question], reply: request, tokens: [1000, 100] }),
    tool(3, 'issue_refund', { trace, input: { order_id: 'A-1' }, output: { ok: true } }),
    llm(4, {
      trace,
      prompt: [question, request, toolResult('c1', { ok: true })],
      reply: says(answer),
      tokens: [2000, 200],
    }),
    agent(1, { trace, input: question.content, output: answer }),
  ];
}

export const PRICES = {
  'test-model': { input_per_mtok: 2, output_per_mtok: 10, cache_read_per_mtok: 0.2, cache_write_per_mtok: 2.5 },
};
