import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { askAdmin } from '../admin/admin-file.js';
import { OutboxAdmin, type QueueReport } from '../delivery/outbox-admin.js';
import { SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { asText, dig } from '../lib/json.js';
import { groupBy, sumOf } from '../lib/lists.js';
import { suggest } from '../lib/suggest.js';
import type { Service } from '../service/service.js';
import { openStorage, StorageInUse } from '../store/storage.js';
import { locateStorage } from './config-file.js';
import { processHost } from './host.js';
import { formatTable } from './table.js';

type Admin = Service['outbox'] & { readonly isRunning: boolean; close(): Promise<void> };

const MAX_REASONS = 10;
const MAX_IDS = 3;

export async function outbox(
  action: 'list' | 'retry' | 'discard',
  exporter: string | undefined,
  options: { config?: string; json?: boolean },
): Promise<void> {
  const { config, storage } = locateStorage(options.config);
  const admin = await openAdmin(storage);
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
    if (action === 'list') return console.log(options.json ? stringifyJson(queues) : describe(queues).join('\n'));
    const records = await admin.clear(action, exporter);
    const queued = `Queued ${records} record(s) again.${admin.isRunning || records === 0 ? '' : ' They go when evalcol next runs.'}`;
    if (options.json) console.log(stringifyJson({ records }));
    else console.log(action === 'retry' ? queued : `Discarded ${records} record(s).`);
  } finally {
    await admin.close();
  }
}

/** Opens the storage directly. If a running service has it locked, asks that service through its admin port. */
async function openAdmin(directory: string): Promise<Admin> {
  if (!existsSync(join(directory, 'VERSION')))
    throw new SetupError(
      `evalcol has never run with ${directory} (service.storage.directory). Name its config with --config`,
    );
  try {
    const host = processHost('warn');
    const { state, close } = await openStorage(directory, host);
    const admin = new OutboxAdmin(state, host);
    await admin.recover();
    return { isRunning: false, close, list: (id) => admin.list(id), clear: (action, id) => admin.clear(action, id) };
  } catch (error) {
    if (!(error instanceof Error && error.cause instanceof StorageInUse)) throw error;
  }

  const ask = async <Result>(action: string, exporter: string | undefined): Promise<Result> => {
    const query = exporter === undefined ? '' : `?${new URLSearchParams({ exporter })}`;
    const reply = await askAdmin(directory, `/outbox/${action}${query}`, { method: 'POST' });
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
  const byReason = [...groupBy(letters, ({ reason }) => reason)];
  const unlisted = byReason.length - MAX_REASONS;
  const lines = byReason.slice(0, MAX_REASONS).flatMap(([reason, alike]) => {
    const ids = alike.flatMap((letter) => letter.ids);
    const { time, detail } = alike.at(-1) ?? {};
    return [
      '',
      `${exporter}: ${sumOf(alike, ({ records }) => records)} rejected, last at ${time}`,
      `  ${reason}`,
      ...(detail ? [`  ${detail}`] : []),
      ...(ids.length > 0 ? [`  ${ids.slice(0, MAX_IDS).join(', ')}${ids.length > MAX_IDS ? ', …' : ''}`] : []),
    ];
  });
  return unlisted > 0 ? [...lines, '', `${exporter} has ${unlisted} more reason(s). See --json`] : lines;
}
