import { request } from 'node:http';
import { onTestFinished } from 'vitest';
import { startAdmin } from '../../src/admin/server.js';
import { traceId } from './spans.js';

/** Starts an admin server for a test service, and returns a client for it. */
export async function adminOf(service, settings = {}) {
  const admin = await startAdmin(
    { endpoint: { host: '127.0.0.1', port: 0 }, ...settings },
    service,
    async () => service,
  );
  onTestFinished(admin.close);
  const get = async (path) => (await fetch(admin.url + path)).json();
  return {
    ...admin,
    get,
    explain: (trace) => get(`/api/traces/${traceId(trace)}`),
    list: async (query = '') => (await get(`/api/traces?${query}`)).traces.map((each) => Number(`0x${each.trace_id}`)),
    metrics: async () => (await fetch(`${admin.url}/metrics`)).text(),
    /** Unlike `fetch`, this lets a test set any header. */
    status: (path, headers = {}, method = 'GET') =>
      new Promise((resolve, reject) =>
        request(admin.url + path, { method, headers }, (reply) => resolve(reply.resume().statusCode))
          .on('error', reject)
          .end(),
      ),
  };
}
