import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Secret } from '../../src/lib/secret.js';
import { adminOf } from '../support/admin.js';
import { temporaryDirectory } from '../support/files.js';
import { evalcol, writeConfig } from '../support/process.js';
import { startTestService } from '../support/service.js';
import { traceId } from '../support/spans.js';

const DATA = ['/metrics', '/api/overview', '/api/traces', `/api/traces/${traceId(1)}`, '/budgets/any?key=all'];
const SNAPSHOT = `/snapshots/${traceId(1)}/start`;

async function start(settings = {}) {
  const dashboard = temporaryDirectory();
  mkdirSync(join(dashboard, 'assets'));
  writeFileSync(join(dashboard, 'index.html'), '<!doctype html>');
  writeFileSync(join(dashboard, 'assets/app.js'), 'export {}');
  const admin = await adminOf(await startTestService(), { dashboard, ...settings });
  return { ...admin, statuses: (paths, headers) => Promise.all(paths.map((path) => admin.status(path, headers))) };
}

test('with a token, only the probes and the page are open', async () => {
  const { statuses, status } = await start({ token: new Secret('sesame') });
  const host = '10.1.2.3:4320';
  expect(await statuses(['/healthz', '/readyz', '/', '/assets/app.js'], { host })).toEqual([200, 200, 200, 200]);
  for (const headers of [{}, { authorization: 'Bearer wrong' }, { authorization: 'sesame' }])
    expect(await statuses(DATA, headers)).toEqual(DATA.map(() => 401));
  expect(await status(SNAPSHOT, {}, 'POST')).toBe(401);
  expect(await statuses(DATA, { host, authorization: 'Bearer sesame' })).toEqual([200, 200, 200, 404, 404]);
});

test('without a token, every route but the probes needs a loopback Host header', async () => {
  const { statuses } = await start();
  for (const host of ['rebound.example:4320', 'localhost.example', '127.0.0.1.example'])
    expect(await statuses(['/healthz', '/', ...DATA], { host })).toEqual([200, 403, ...DATA.map(() => 403)]);
  for (const host of ['localhost:9999', '[::1]:4320', '127.0.0.1'])
    expect(await statuses(['/metrics'], { host })).toEqual([200]);
});

test('a page of another site cannot post', async () => {
  const { status, url } = await start();
  const post = (headers) => status(SNAPSHOT, headers, 'POST');
  expect([await post({ origin: 'https://other.example' }), await post({ 'sec-fetch-site': 'same-site' })]).toEqual([
    403, 403,
  ]);
  expect([await post({ origin: url }), await post({})]).toEqual([404, 404]);
});

test('the page is served under a strict policy, and no file outside its assets is served', async () => {
  const { url, status } = await start();
  const { headers } = await fetch(`${url}/assets/app.js`);
  expect(headers.get('content-type')).toMatch(/^text\/javascript/);
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'self';/);
  expect(headers.get('content-security-policy')).not.toMatch(/unsafe|\*/);
  expect(await status('/assets/..%2Findex.html')).toBe(404);
});

test('a bad query is refused', async () => {
  const paths = ['/api/overview?window=2d', '/api/traces?limit=0', '/api/traces?cursor=x', '/api/traces/nope'];
  expect(await (await start()).statuses(paths)).toEqual([400, 400, 400, 400]);
});

test('validate refuses an admin port beyond loopback that has no token', async () => {
  const cwd = temporaryDirectory();
  writeConfig(cwd, { service: { admin: { endpoint: '0.0.0.0:0' } } });
  const refused = await evalcol(['validate'], { cwd });
  expect([refused.code, refused.stdout + refused.stderr]).toEqual([
    2,
    expect.stringContaining('needs service.admin.token'),
  ]);
  writeConfig(cwd, { service: { admin: { endpoint: '0.0.0.0:0', token: 'sesame' } } });
  expect((await evalcol(['validate'], { cwd })).code).toBe(0);
});
