import { randomUUID } from 'node:crypto';
import type { AddressInfo } from 'node:net';
import fastify from 'fastify';
import { type Endpoint, formatEndpoint } from '../component/settings.js';
import { NO_SCHEMAS } from '../http/no-schemas.js';
import type { Clock } from '../lib/clock.js';
import { SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import type { Secret } from '../lib/secret.js';
import type { Service } from '../service/service.js';
import { Unavailable } from '../store/shared.js';
import { type AccessLevel, createAuthorizer, SECURITY_HEADERS } from './access.js';
import type { AdminConnection } from './admin-file.js';
import { serveApi } from './api-routes.js';
import { BUILT_DASHBOARD, serveDashboard } from './dashboard.js';
import type { Metrics } from './metrics.js';
import { Timeline } from './timeline.js';

export interface AdminServer extends AdminConnection {
  close(): Promise<void>;
}

export interface AdminSettings {
  readonly endpoint: Endpoint;
  readonly token?: Secret | undefined;
  /** The directory that holds the built dashboard. */
  readonly dashboard?: string;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    /** Defaults to `data`. */
    access?: AccessLevel;
  }
}

const PROBE = { config: { access: 'probe' } } as const;

/**
 * Starts the admin server: probes, metrics, the API, the dashboard, budgets, snapshots and the outbox. `running`
 * resolves to undefined while the service is still recovering its storage.
 */
export async function startAdmin(
  { endpoint, token: configured, dashboard = BUILT_DASHBOARD }: AdminSettings,
  { counters: metrics, clock }: { readonly counters: Metrics; readonly clock: Clock },
  running: () => Promise<Service | undefined>,
): Promise<AdminServer> {
  const status = async () => (await running())?.status();
  const requireService = async () => {
    const service = await running();
    if (!service || service.status().isShuttingDown) throw new Unavailable('evalcol is starting or stopping');
    return service;
  };
  const app = fastify({ ...NO_SCHEMAS, forceCloseConnections: true });
  app.setReplySerializer((payload) => stringifyJson(payload));
  // No route reads a body, and clients differ in what they send with an empty POST.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', async () => undefined);
  const token = randomUUID();
  const refusalOf = createAuthorizer(token, configured?.reveal());
  app.addHook('onRequest', async ({ routeOptions, method, headers }, reply) => {
    reply.headers(SECURITY_HEADERS);
    const refusal = refusalOf(routeOptions.config.access ?? 'data', method, headers);
    if (refusal?.code === 401) reply.header('www-authenticate', 'Bearer');
    return refusal && reply.code(refusal.code).send({ error: refusal.error });
  });
  app.setErrorHandler((error, _request, reply) =>
    error instanceof Unavailable ? reply.code(503).send({ error: error.message }) : reply.send(error),
  );
  const timeline = new Timeline(metrics, clock);
  serveApi(app, requireService, timeline, clock);
  serveDashboard(app, dashboard);
  app.get('/healthz', PROBE, async () => ({ status: (await status()) ? 'ok' : 'starting' }));
  // An unready sidecar makes its whole pod unready, so a dead backend or a full queue must not fail this probe.
  app.get('/readyz', PROBE, async (_request, reply) => {
    const current = await status();
    if (!current || current.isShuttingDown) return reply.code(503).send({ status: current ? 'stopping' : 'starting' });
    return { status: 'ready', refusing: current.refusal, partitions: current.partitions };
  });
  app.get('/metrics', async (_request, reply) => {
    const { type, text } = await metrics.render(await running());
    return reply.type(type).send(text);
  });
  app.get<{ Params: { name: string }; Querystring: { key?: unknown } }>(
    '/budgets/:name',
    async ({ params, query }, reply) => {
      const service = await requireService();
      if (typeof query.key !== 'string' || query.key === '')
        return reply.code(400).send({ error: 'pass one ?key=. For a budget with no key, use "all"' });
      const allowance = await service.allowance(params.name, query.key);
      return allowance ?? reply.code(404).send({ error: 'there is no budget of that name' });
    },
  );
  app.post<{ Params: { id: string; action: 'start' | 'finish' } }>(
    '/snapshots/:id/:action(^(?:start|finish)$)',
    async ({ params: { id, action } }, reply) => {
      const service = await requireService();
      if (!/^[\da-f]{32}$/i.test(id))
        return reply.code(400).send({ error: "expected the run's trace id, as 32 hex digits" });
      if (service.observers.size === 0)
        return reply.code(404).send({ error: 'no state_diff evaluator has "snapshots"' });
      try {
        const reports = await Promise.all(
          [...service.observers].map(async ([name, each]) => [name, await each[action](id.toLowerCase())] as const),
        );
        return reply
          .code(reports.some(([, { status }]) => status === 'error') ? 502 : 200)
          .send(Object.fromEntries(reports));
      } catch (error) {
        if (!(error instanceof SetupError)) throw error;
        return reply.code(409).send({ error: error.message });
      }
    },
  );
  app.post<{ Params: { action: string }; Querystring: { exporter?: string } }>(
    '/outbox/:action(^(?:list|retry|discard)$)',
    { config: { access: 'owner' } },
    async ({ params: { action }, query: { exporter } }) => {
      const { outbox } = await requireService();
      const isChange = action === 'retry' || action === 'discard';
      return { result: await (isChange ? outbox.clear(action, exporter) : outbox.list(exporter)) };
    },
  );
  const close = () => {
    timeline.close();
    return app.close();
  };
  await app.listen(endpoint).catch((error) => close().then(() => Promise.reject(error)));
  const { port } = app.server.address() as AddressInfo;
  const host = { '0.0.0.0': '127.0.0.1', '::': '::1' }[endpoint.host] ?? endpoint.host;
  return { url: `http://${formatEndpoint({ host, port })}`, token, close };
}
