import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asText, dig, parseJson } from '../lib/json.js';

/**
 * The contents of `admin.json` in the storage directory, which tell a command how to reach the running service. The
 * token is accepted on every route, so only the file's owner may read it.
 */
export interface AdminConnection {
  readonly url: string;
  readonly token: string;
}

const fileIn = (storage: string) => join(storage, 'admin.json');

/** Replaces the file of an earlier process. When there is no admin server, the file is only removed. */
export async function writeAdminFile(storage: string, admin: AdminConnection | undefined): Promise<void> {
  await rm(fileIn(storage), { force: true });
  if (admin) await writeFile(fileIn(storage), JSON.stringify({ url: admin.url, token: admin.token }), { mode: 0o600 });
}

/** Sends a request to the service that uses this storage. Returns undefined if no service answers. */
export async function askAdmin(storage: string, path: string, request: RequestInit): Promise<Response | undefined> {
  const saved = parseJson(await readFile(fileIn(storage), 'utf8').catch(() => ''));
  const [url, token] = [asText(dig(saved, 'url')), asText(dig(saved, 'token'))];
  if (!url || !token) return undefined;
  return fetch(url + path, { ...request, headers: { authorization: `Bearer ${token}` } }).catch(() => undefined);
}
