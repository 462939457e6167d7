import { existsSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { readAdminFile } from '../admin/admin-file.js';
import { ConfigExcerpt } from '../config/excerpt.js';
import { storageDirectory } from '../config/service-settings.js';
import { OutboxAdmin, type QueueReport } from '../delivery/outbox-admin.js';
import { SetupError } from '../lib/errors.js';
import { asText, dig } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import type { Service } from '../service/service.js';
import { openStorage, StorageInUse } from '../store/storage.js';
import { locateConfig } from './config-file.js';
import { processHost } from './host.js';
import { formatTable } from './table.js';

type Admin = Service['outbox'] & { readonly isRunning: boolean; close(): Promise<void> };

const MAX_REASONS = 10;
const MAX_IDS = 3;

export async function outbox(
  action: 'list' | 'retry' | 'discard',
  exporter: string | undefined,
  options: { config?: string; json?: boolean },
): Promise<number> {
  const { file, directory } = locateConfig(options.config);
  const config = new ConfigExcerpt(file);
  const storage = config.read(['service', 'storage'], { directory: storageDirectory });
  const admin = await openAdmin(resolve(directory, storage.directory));
  try {
    if (config.isReplica && !admin.isRunning)
      throw new SetupError(
        "A cluster's queues are in NATS, and only a running replica can reach them. Run this beside one",
      );
    const queues = await admin.list(exporter);
    if (exporter !== undefined && queues.length === 0) {
      const known = new Set([...config.exporterIds, ...(await admin.list()).map((each) => each.exporter)]);
      if (!known.has(exporter))
        throw new SetupError(`There is no exporter "${exporter}". ${suggest(exporter, [...known], 'Exporters')}`);
    }
    if (action === 'list') return print(options.json ? [JSON.stringify(queues)] : describe(queues));
    const records = await admin.clear(action, exporter);
    const queued = `Queued ${records} record(s) again.${admin.isRunning || records === 0 ? '' : ' They go when evalcol next runs.'}`;
    return print([
      options.json ? JSON.stringify({ records }) : action === 'retry' ? queued : `Discarded ${records} record(s).`,
    ]);
  } finally {
    await admin.close();
  }
}

function print(lines: readonly string[]): number {
  process.stdout.write(`${lines.join('\n')}\n`);
  return 0;
}

/** Opens the storage directly. If a running service has it locked, asks that service through its admin port. */
async function openAdmin(directory: string): Promise<Admin> {
  if (!existsSync(join(directory, 'VERSION')))
    throw new SetupError(
      `evalcol has never run with ${directory} (service.storage.directory). Name its config with --config`,
    );
  try {
    const { state, close } = await openStorage(directory);
    const admin = new OutboxAdmin(state, processHost('warn'));
    await admin.recover();
    return { isRunning: false, close, list: (id) => admin.list(id), clear: (action, id) => admin.clear(action, id) };
  } catch (error) {
    if (!(error instanceof Error && error.cause instanceof StorageInUse)) throw error;
  }

  const pass = await readAdminFile(directory);
  const ask = async <Result>(action: string, exporter: string | undefined): Promise<Result> => {
    const query = exporter === undefined ? '' : `?${new URLSearchParams({ exporter })}`;
    const request = { method: 'POST', headers: { authorization: `Bearer ${pass?.token}` } };
    const reply = pass && (await fetch(`${pass.url}/outbox/${action}${query}`, request).catch(() => undefined));
    if (reply?.ok) return ((await reply.json()) as { result: Result }).result;
    const why = reply?.status === 503 && asText(dig(await reply.json(), 'error'));
    if (why) throw new SetupError(`The running evalcol cannot answer just now: ${why}`);
    throw new SetupError(
      `A running evalcol has ${directory}, and does not answer on its admin port. Try again, give it a free service.admin.endpoint, or stop it`,
    );
  };
  return { isRunning: true, close: async () => {}, list: (id) => ask('list', id), clear: ask };
}

function describe(queues: readonly QueueReport[]): string[] {
  const busy = queues.filter(({ waiting, rejected }) => waiting + rejected > 0);
  if (busy.length === 0) return ['Nothing is waiting, and there are no dead letters.'];
  const table = formatTable([
    ['Exporter', 'Waiting', 'Rejected', ''],
    ...busy.map(({ exporter, waiting, rejected, fault }) => [exporter, String(waiting), String(rejected), fault ?? '']),
  ]);
  const letters = busy.flatMap(describeLetters);
  const advice = '"evalcol outbox retry" queues the rejected again, and "evalcol outbox discard" deletes them.';
  // A server's reply is quoted here, so control characters are removed before they reach the terminal.
  return [...table, ...letters, ...(letters.length > 0 ? ['', advice] : [])].map((line) =>
    line.replace(/\p{Cc}/gu, ' '),
  );
}

function describeLetters({ exporter, letters }: QueueReport): string[] {
  const reasons = [...new Set(letters.map(({ reason }) => reason))];
  const more =
    reasons.length > MAX_REASONS
      ? ['', `${exporter} has ${reasons.length - MAX_REASONS} more reason(s). See --json`]
      : [];
  const lines = reasons.slice(0, MAX_REASONS).flatMap((reason) => {
    const alike = letters.filter((letter) => letter.reason === reason);
    const ids = alike.flatMap((letter) => letter.ids);
    const { time, detail } = alike.at(-1) ?? {};
    return [
      '',
      `${exporter}: ${alike.reduce((sum, { records }) => sum + records, 0)} rejected, last at ${time}`,
      `  ${reason}`,
      ...(detail ? [`  ${detail}`] : []),
      ...(ids.length > 0 ? [`  ${ids.slice(0, MAX_IDS).join(', ')}${ids.length > MAX_IDS ? ', …' : ''}`] : []),
    ];
  });
  return [...lines, ...more];
}
