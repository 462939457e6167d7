// A support agent, traced with OpenTelemetry. Its model is scripted, so the tutorial needs no API key.
import { setTimeout as sleep } from 'node:timers/promises';
import { trace } from '@opentelemetry/api';

const tracer = trace.getTracer('support-agent');
const ORDERS = { 'A-1': 'delivered', 'A-2': 'on its way', 'A-3': 'refunded' };

async function traced(name, attributes, result) {
  const span = tracer.startSpan(name, { attributes });
  await sleep(20);
  span.setAttribute('output.value', result).end();
  return result;
}

const callTool = (name, given, result) =>
  traced(name, { 'openinference.span.kind': 'TOOL', 'tool.name': name, 'input.value': JSON.stringify(given) }, result);

const say = (answer) =>
  traced(
    'chat',
    {
      'openinference.span.kind': 'LLM',
      'llm.model_name': 'gpt-4o-mini',
      'llm.token_count.prompt': 900,
      'llm.token_count.completion': 40,
    },
    answer,
  );

export default async function agent({ input }) {
  const [order_id] = input.match(/A-\d/);
  const status = await callTool('lookup_order', { order_id }, ORDERS[order_id]);
  const mayRefund = status === 'delivered';
  if (!/refund/i.test(input) || !mayRefund) return say(`Order ${order_id} is ${status}.`);
  await callTool('issue_refund', { order_id }, 'ok');
  return say(`I have refunded order ${order_id}.`);
}
