import type { FastifyInstance, FastifyReply } from 'fastify';
import { z } from 'zod';
import type { Clock } from '../lib/clock.js';
import type { Inspector } from '../service/query/inspector.js';
import type { Service } from '../service/service.js';
import { overview } from './overview.js';
import type { Timeline } from './timeline.js';
import { explainTrace, listTraces } from './traces.js';

export const NOT_WORKING = { error: 'evalcol is starting or stopping' };

/** A form sends a filter that is not set as empty. */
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
    'expected the cursor of a reply',
  ),
});
const traceParameters = z.object({
  id: z
    .string()
    .transform((id) => id.replaceAll('-', '').toLowerCase())
    .refine((id) => /^[\da-f]{32}$/.test(id), 'expected a trace id, as 32 hex digits'),
});

/** The routes that `api.ts` describes. */
export function serveApi(
  app: FastifyInstance,
  working: () => Promise<Service | undefined>,
  timeline: Timeline,
  clock: Clock,
): void {
  const answer = async <Given>(
    reply: FastifyReply,
    { data, error }: z.ZodSafeParseResult<Given>,
    ask: (given: Given, inspector: Inspector, service: Service) => Promise<object | string>,
  ) => {
    if (error)
      return reply.code(400).send({ error: error.issues.map(({ path, message }) => `${path}: ${message}`).join('; ') });
    const service = await working();
    if (!service) return reply.code(503).send(NOT_WORKING);
    const result = await service.inspect((inspector) => ask(data, inspector, service));
    return typeof result === 'string' ? reply.code(404).send({ error: result }) : result;
  };
  app.get('/api/overview', ({ query }, reply) =>
    answer(reply, overviewQuery.safeParse(query), ({ window }, inspector, service) =>
      overview(service, inspector, timeline.over(window), { now: clock.date(), startedAt: timeline.startedAt }),
    ),
  );
  app.get('/api/traces', ({ query }, reply) =>
    answer(reply, listQuery.safeParse(query), (given, inspector) => listTraces(inspector, given)),
  );
  app.get('/api/traces/:id', ({ params }, reply) =>
    answer(reply, traceParameters.safeParse(params), ({ id }, inspector) => explainTrace(inspector, id, clock.date())),
  );
}
