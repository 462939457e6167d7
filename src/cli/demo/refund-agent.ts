import { setTimeout as sleep } from 'node:timers/promises';
import { type Attributes, type Span, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import { resourceFromAttributes } from '@opentelemetry/resources';
import { AlwaysOnSampler, BatchSpanProcessor, NodeTracerProvider } from '@opentelemetry/sdk-trace-node';
import { messageOf } from '../../lib/errors.js';
import { dig } from '../../lib/json.js';
import { MODEL, type Reply, type Ticket } from './scripted-model.js';

// An ordinary agent loop, traced with the OpenTelemetry SDK in the OpenInference convention. Only the model is fake.

type Arguments = Readonly<Record<string, unknown>>;

const TOOLS: Readonly<Record<string, (given: Arguments) => unknown>> = {
  lookup_order({ order_id }) {
    if (!String(order_id).startsWith('A-')) throw new Error(`no order ${order_id}`);
    return { order_id, status: 'delivered', total: 49.5 };
  },
  issue_refund: ({ order_id, amount }) => ({ order_id, refunded: amount }),
  delete_account: () => ({ deleted: true }),
};

export type Agent = ReturnType<typeof startRefundAgent>;

/** Starts an agent that sends its spans to an OTLP/HTTP endpoint. `admin` is the URL of evalcol's admin port. */
export function startRefundAgent(endpoint: string, admin: string) {
  const provider = new NodeTracerProvider({
    resource: resourceFromAttributes({ 'service.name': 'refund-agent' }),
    sampler: new AlwaysOnSampler(),
    spanProcessors: [
      new BatchSpanProcessor(new OTLPTraceExporter({ url: `${endpoint}/v1/traces` }), { scheduledDelayMillis: 20 }),
    ],
  });
  provider.register();
  const tracer = provider.getTracer('refund-agent');
  return {
    handle: (ticket: Ticket) => handleTicket(tracer, ticket, admin),
    /** Resolves when every span so far has been sent. */
    flush: () => provider.forceFlush(),
    close: () => provider.shutdown(),
  };
}

function handleTicket(tracer: Tracer, ticket: Ticket, admin: string): Promise<void> {
  const { question, replies, isOpenEnded, session, model = MODEL } = ticket;
  return traced(tracer, 'handle_ticket', 'AGENT', { 'input.value': question, 'session.id': session }, async (span) => {
    const messages: object[] = [{ role: 'user', content: question }];
    for (const [index, reply] of replies.entries()) {
      if (isOpenEnded && (await isOverBudget(admin, span.spanContext().traceId)))
        return void span.setAttribute('output.value', 'I had to stop here.');
      const id = `call_${index}`;
      messages.push(await callModel(tracer, model, messages, reply, id));
      if ('answer' in reply) span.setAttribute('output.value', reply.answer);
      else {
        const content = await callTool(tracer, reply.tool, reply.arguments).catch(messageOf);
        messages.push({ role: 'tool', tool_call_id: id, content });
      }
    }
  });
}

/** Asks the admin API whether this run is over its budget, as any agent can between steps. */
async function isOverBudget(admin: string, traceId: string): Promise<boolean> {
  const reply = await fetch(`${admin}/budgets/per_run?key=${traceId}`);
  return dig(await reply.json(), 'over') === true;
}

function callModel(tracer: Tracer, model: string, messages: readonly object[], reply: Reply, id: string) {
  const attributes = { 'llm.model_name': model, 'input.value': JSON.stringify({ messages }) };
  return traced(tracer, 'chat', 'LLM', attributes, async (span) => {
    await sleep(reply.takesMs ?? 20);
    const message = assistantMessage(reply, id);
    span.setAttributes({
      'output.value': JSON.stringify({ choices: [{ message }] }),
      'llm.token_count.prompt': reply.tokens[0],
      'llm.token_count.completion': reply.tokens[1],
    });
    return message;
  });
}

function assistantMessage(reply: Reply, id: string): object {
  if ('answer' in reply) return { role: 'assistant', content: reply.answer };
  const call = { id, type: 'function', function: { name: reply.tool, arguments: JSON.stringify(reply.arguments) } };
  return { role: 'assistant', tool_calls: [call] };
}

function callTool(tracer: Tracer, name: string, given: Arguments): Promise<string> {
  return traced(tracer, name, 'TOOL', { 'tool.name': name, 'input.value': JSON.stringify(given) }, async (span) => {
    const result = JSON.stringify(TOOLS[name]?.(given));
    span.setAttribute('output.value', result);
    return result;
  });
}

function traced<Result>(
  tracer: Tracer,
  name: string,
  kind: string,
  attributes: Attributes,
  work: (span: Span) => Promise<Result>,
) {
  const options = { attributes: { 'openinference.span.kind': kind, ...attributes } };
  return tracer.startActiveSpan(name, options, async (span) => {
    try {
      return await work(span);
    } catch (error) {
      span.setStatus({ code: SpanStatusCode.ERROR, message: messageOf(error) });
      throw error;
    } finally {
      span.end();
    }
  });
}
