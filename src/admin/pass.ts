import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { asText, dig, parseJson } from '../lib/json.js';

/** How a command reaches the service that holds a storage directory. Whoever can read that may use every route. */
export interface AdminPass {
  readonly url: string;
  readonly token: string;
}

const fileIn = (storage: string) => join(storage, 'admin.json');

/** With none, takes away what an earlier process left. */
export async function leavePass(storage: string, pass: AdminPass | undefined): Promise<void> {
  await rm(fileIn(storage), { force: true });
  if (pass) await writeFile(fileIn(storage), JSON.stringify({ url: pass.url, token: pass.token }), { mode: 0o600 });
}

export async function readPass(storage: string): Promise<AdminPass | undefined> {
  const pass = parseJson(await readFile(fileIn(storage), 'utf8').catch(() => ''));
  const [url, token] = [asText(dig(pass, 'url')), asText(dig(pass, 'token'))];
  return url && token ? { url, token } : undefined;
}
