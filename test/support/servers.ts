import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { onTestFinished } from 'vitest';

/** When `answer` returns this, the server closes the connection with no reply. */
export const HANG_UP = { hangsUp: true };

/** Starts an HTTP server on loopback. `answer` returns `{status, headers, body}`, or a promise of it, for each request. */
export async function startServer(answer) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const { method, url, headers } = incoming;
    const sent = await buffer(incoming).catch(() => undefined);
    if (sent === undefined) return;
    const bytes = headers['content-encoding'] === 'gzip' ? gunzipSync(sent) : sent;
    const raw = bytes.toString();
    const request = {
      method,
      url,
      headers,
      bytes,
      raw,
      body: /json/.test(headers['content-type']) ? JSON.parse(raw) : undefined,
    };
    requests.push(request);
    const { status = 200, headers: own = {}, body = {}, hangsUp } = (await answer(request, requests.length)) ?? {};
    if (hangsUp) response.destroy();
    else
      response
        .writeHead(status, own)
        .end(typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body));
  });
  const listen = (port) => once(server.listen(port, '127.0.0.1'), 'listening');
  const goDown = () => {
    server.closeAllConnections();
    server.close();
  };
  await listen(0);
  onTestFinished(goDown);
  const { port } = server.address();
  return { url: `http://127.0.0.1:${port}`, requests, server, goDown, comeBack: () => listen(port) };
}

export const NEVER = new Promise(() => {});

/** Builds a reply of OpenAI's chat API. At the test prices it costs $0.003. */
export function chatReply(content, { finish_reason = 'stop', ...message } = {}) {
  const choice = {
    finish_reason,
    message: { content: typeof content === 'string' ? content : JSON.stringify(content), ...message },
  };
  return { body: { choices: [choice], usage: { prompt_tokens: 500, completion_tokens: 200 } } };
}

export const verdict = (score, reasoning = 'Because.') => chatReply({ reasoning, score });

export const judgeAt = ({ url }, settings) => ({
  provider: 'openai',
  model: 'test-model',
  endpoint: `${url}/v1`,
  api_key: 'test-key',
  ...settings,
});

export const promptOf = ({ body }) => body.messages.at(-1).content;
