import { expect, test } from 'vitest';
import { configOf } from '../support/config.js';
import { payload, request } from '../support/otlp.js';
import { ANY_PORT, BASE_CONFIG, startTestService } from '../support/service.js';
import { refundRun } from '../support/spans.js';

const run = payload(request(refundRun()), 'json');
const receiversWith = (cors, rest) => ({ otlp: { protocols: { http: { ...ANY_PORT, cors } }, ...rest } });
const start = (cors, rest) => startTestService({ receivers: receiversWith(cors, rest) });
const corsHeaders = ({ headers }) => Object.fromEntries([...headers].filter(([name]) => /^access-control/.test(name)));
const preflight = ({ url }, origin, asked = 'content-type') =>
  fetch(`${url}/v1/traces`, {
    method: 'OPTIONS',
    headers: { origin, 'access-control-request-method': 'POST', 'access-control-request-headers': asked },
  });

test('by default every request from a web page gets 403 on any path, and nothing of it is stored', async () => {
  const service = await start();
  const origin = 'https://example.com';
  const replies = [
    await service.post(run, { origin }),
    await service.post(run, { origin: 'null', 'content-type': 'text/plain' }),
    await service.post(run, { origin: service.url }, '/api/public/otel/v1/traces'),
    await service.post(run, { origin }, '/elsewhere'),
    await preflight(service, origin),
  ];
  expect(replies.map((reply) => [reply.status, corsHeaders(reply)])).toEqual(Array(5).fill([403, {}]));
  expect((await replies[0].json()).message).toMatch(/"https:\/\/example.com".*cors.allowed_origins/);
  expect([service.count('received'), service.count('requests', { outcome: 'forbidden' })]).toEqual([0, 5]);
});

test.each([
  ['https://app.example.com', 'https://app.example.com', 200],
  ['https://App.example.com', 'https://app.example.com', 200],
  ['https://app.example.com', 'http://app.example.com', 403],
  ['https://app.example.com', 'https://app.example.com:8443', 403],
  ['https://*.example.com', 'https://a.b.example.com', 200],
  ['https://*.example.com', 'https://example.com', 403],
  ['https://*.example.com', 'https://a.example.com.example.org', 403],
  ['http://localhost:*', 'http://localhost:3000', 200],
  ['https://*', 'null', 403],
  ['*', 'https://example.org', 200],
])('with %s allowed, a page at %s gets %i', async (allowed, origin, status) => {
  const reply = await (await start({ allowed_origins: [allowed] })).post(run, { origin });
  expect([reply.status, reply.headers.get('access-control-allow-origin')]).toEqual([
    status,
    status === 200 ? origin : null,
  ]);
});

test('a preflight needs no token and names what is allowed, and the request itself still needs the token', async () => {
  const origin = 'https://app.example.com';
  const cors = { allowed_origins: [origin], allowed_headers: ['X-Tenant'], max_age: 7200 };
  const service = await start(cors, { auth: { bearer_token: 'key' } });
  const reply = await preflight(service, origin, 'authorization,content-type,x-tenant');
  expect([reply.status, corsHeaders(reply)]).toEqual([
    204,
    {
      'access-control-allow-origin': origin,
      'access-control-allow-credentials': 'true',
      'access-control-allow-methods': 'POST',
      'access-control-allow-headers': 'authorization, content-type, x-tenant',
      'access-control-max-age': '7200',
    },
  ]);
  expect((await preflight(service, origin, 'x-other')).status).toBe(403);
  const refused = await service.post(run, { origin });
  expect([refused.status, corsHeaders(refused)]).toMatchObject([
    401,
    { 'access-control-expose-headers': 'Retry-After' },
  ]);
});

test.each(['example.com', 'https://example.com/', 'https://*.*.com'])('%s is not taken as an origin', (origin) => {
  expect(() => configOf({ ...BASE_CONFIG, receivers: receiversWith({ allowed_origins: [origin] }) })).toThrow(
    /allowed_origins/,
  );
});
