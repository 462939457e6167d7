import { readText } from '../datasets/file-setting.js';
import { send, textOf } from '../http/request.js';
import { systemClock } from '../lib/clock.js';
import { describeReadError, messageOf, SetupError } from '../lib/errors.js';
import { priceLibrary, refreshedPath } from '../pricing/catalogue-file.js';
import { installCatalogue } from '../pricing/catalogue-update.js';

const TIMEOUT_MS = 60_000;

export async function updatePrices(named: string | undefined, { force, json }: { force?: boolean; json?: boolean }) {
  const from = named ?? priceLibrary().REMOTE_DATA_JSON_URL;
  const { source, text } = /^https?:\/\//i.test(from) ? await download(from) : readLocal(from);
  const today = new Date(systemClock.date()).toISOString().slice(0, 10);
  const result = await installCatalogue(text, { source, file: refreshedPath(), today, force });
  const report = [
    `Wrote ${result.file}: ${result.models} models, of which the bundled catalogue lacks ${result.added}.`,
    'Commands use it from now on. Restart a running service.',
  ];
  console.log(json ? JSON.stringify(result) : report.join('\n'));
}

function readLocal(file: string) {
  try {
    return { source: file, text: readText(file) };
  } catch (error) {
    throw new SetupError(`Cannot read ${file}: ${describeReadError(error)}`);
  }
}

async function download(address: string) {
  if (!URL.canParse(address)) throw new SetupError('The source is not a valid URL');
  const url = new URL(address);
  // A mirror's URL may hold a password or a token, and the source is printed and stored.
  const source = url.origin + url.pathname;
  const reply = await send({ method: 'GET', url, headers: {} }, systemClock, TIMEOUT_MS).catch((error) => {
    throw new SetupError(`Cannot fetch ${source}: ${messageOf(error)}. Download it elsewhere, and name the file`);
  });
  if (reply.status !== 200) {
    const advice = reply.status >= 300 && reply.status < 400 ? '. Redirects are not followed: give the final URL' : '';
    throw new SetupError(`Cannot fetch ${source}: HTTP ${reply.status}${advice}`);
  }
  return { source, text: textOf(reply) };
}
