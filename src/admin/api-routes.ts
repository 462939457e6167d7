import type { FastifyInstance, FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Clock } from '../lib/clock.js';
import type { Inspector } from '../service/query/inspector.js';
import type { Service } from '../service/service.js';
import { overview } from './overview.js';
import type { Timeline } from './timeline.js';
import { explainTrace, listTraces } from './traces.js';

/** An HTML form sends an unset filter as an empty string. */
const filter = z
  .string()
  .optional()
  .transform((text) => text || undefined);
const overviewQuery = z.object({ window: z.enum(['15m', '1h', '24h']).default('15m') });
const listQuery = z.object({
  failing: filter,
  service: filter,
  session: filter,
  limit: z.coerce.number().int().min(1).max(500).default(50),
  cursor: filter.refine(
    (text) => text === undefined || text.split('.').every((part) => /^(\d+-\d+)?$/.test(part)),
    'expected the cursor from an earlier reply',
  ),
});
const traceParameters = z.object({
  id: z
    .string()
    .transform((id) => id.replaceAll('-', '').toLowerCase())
    .refine((id) => /^[\da-f]{32}$/.test(id), 'expected a trace id, as 32 hex digits'),
});

/** Adds the `/api` routes, whose replies `api.ts` describes. */
export function serveApi(
  app: FastifyInstance,
  requireService: () => Promise<Service>,
  timeline: Timeline,
  clock: Clock,
): void {
  // A handler that returns a string gets a 404, with that string as the error.
  const answer = async <Input>(
    reply: FastifyReply,
    { data, error }: z.ZodSafeParseResult<Input>,
    handle: (input: Input, inspector: Inspector, service: Service) => Promise<object | string>,
  ) => {
    if (error)
      return reply.code(400).send({ error: error.issues.map(({ path, message }) => `${path}: ${message}`).join('; ') });
    const service = await requireService();
    const result = await service.inspect((inspector) => handle(data, inspector, service));
    return typeof result === 'string' ? reply.code(404).send({ error: result }) : result;
  };
  app.get('/api/overview', ({ query }, reply) =>
    answer(reply, overviewQuery.safeParse(query), ({ window }, inspector, service) =>
      overview(service, inspector, timeline.over(window), { now: clock.date(), startedAt: timeline.startedAt }),
    ),
  );
  app.get('/api/traces', ({ query }, reply) =>
    answer(reply, listQuery.safeParse(query), (filters, inspector) => listTraces(inspector, filters)),
  );
  app.get('/api/traces/:id', ({ params }, reply) =>
    answer(reply, traceParameters.safeParse(params), ({ id }, inspector) => explainTrace(inspector, id, clock.date())),
  );
}
