import { readFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { FastifyInstance, FastifyReply } from 'fastify';

export const BUILT_DASHBOARD = fileURLToPath(new URL('../../dist/dashboard', import.meta.url));

const TYPES: Readonly<Record<string, string>> = {
  '.html': 'text/html; charset=utf-8',
  '.js': 'text/javascript; charset=utf-8',
  '.css': 'text/css; charset=utf-8',
  '.svg': 'image/svg+xml',
  '.png': 'image/png',
  '.woff2': 'font/woff2',
};
const PLAIN_NAME = /^\w[\w.-]*$/;

/** Serves the dashboard's files: one page, and one flat folder of assets. */
export function serveDashboard(app: FastifyInstance, directory: string): void {
  const send = async (reply: FastifyReply, folder: string, name: string) => {
    const file = PLAIN_NAME.test(name) && (await readFile(join(directory, folder, name)).catch(() => undefined));
    if (!file) return reply.code(404).send({ error: 'the dashboard has no such file' });
    return reply.type(TYPES[extname(name)] ?? 'application/octet-stream').send(file);
  };
  const config = { access: 'page' } as const;
  app.get('/', { config }, (_request, reply) => send(reply, '', 'index.html'));
  app.get<{ Params: { name: string } }>('/assets/:name', { config }, ({ params }, reply) =>
    send(reply, 'assets', params.name),
  );
}
