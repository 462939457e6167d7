import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

interface Message {
  role: string;
  content: string;
}

/** Looks up the order that the question names, then repeats whatever the tool said. */
function replyTo(messages: Message[]) {
  const { role, content } = messages[messages.length - 1];
  if (role === 'tool') return { content: `Your order was ${content}.` };
  const order_id = /A-\d+/.exec(content)?.[0];
  if (!order_id) return { content: 'Which order do you mean?' };
  const call = { name: 'lookup_order', arguments: JSON.stringify({ order_id }) };
  return { content: null, tool_calls: [{ id: 'call_1', type: 'function', function: call }] };
}

/** Stands in for OpenAI's chat API on loopback, and returns its URL. */
export async function startScriptedModel(): Promise<string> {
  const server = createServer(async (request, response) => {
    const { model, messages } = (await json(request)) as { model: string; messages: Message[] };
    const message = { role: 'assistant', ...replyTo(messages) };
    const choice = { index: 0, message, finish_reason: message.tool_calls ? 'tool_calls' : 'stop' };
    const usage = { prompt_tokens: 50 * messages.length, completion_tokens: 20 };
    response.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    response.end(
      JSON.stringify({ id: crypto.randomUUID(), object: 'chat.completion', model, choices: [choice], usage }),
    );
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
}
