import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Provider } from '@pydantic/genai-prices';
import { codeOf, describeReadError } from '../lib/errors.js';
import { asFields, parseJson } from '../lib/json.js';
import { onDemand } from '../lib/libraries.js';
import { lazy } from '../lib/memo.js';

type Library = typeof import('@pydantic/genai-prices');

/** The package does not record when it was published, so a test ties this date to its version. */
export const BUNDLED = { version: '0.1.13', date: '2026-10-15' } as const;

/** The library with whatever data it was last given. Only an update uses it directly. */
export const priceLibrary = onDemand<Library>('@pydantic/genai-prices');

/** What `evalcol prices update` writes. */
export interface RefreshedFile {
  /** The day of the update, as `YYYY-MM-DD`. The published data has no date of its own. */
  readonly date: string;
  readonly source: string;
  /** The models, as `provider/model`, that the source lacked and that were copied from the bundled catalogue. */
  readonly kept: readonly string[];
  readonly sha256: string;
  readonly providers: readonly Provider[];
}

/** The catalogue that this process uses. */
export interface CatalogueChoice {
  readonly file: string;
  /** Undefined if the bundled catalogue is used. */
  readonly refreshed?: RefreshedFile | undefined;
  /** Why the refreshed file, which exists, is not used. */
  readonly problem?: string | undefined;
}

/** A container may run as a user who has no home directory. */
function home(): string {
  try {
    return homedir();
  } catch {
    return '/';
  }
}

/** The path depends only on the environment, which every command, thread and child process shares. */
export function refreshedPath({ EVALCOL_PRICES_FILE: named, XDG_DATA_HOME: data } = process.env): string {
  return resolve(named || join(data || join(home(), '.local', 'share'), 'evalcol', 'prices.json'));
}

export function checksumOf({ date, source, kept, providers }: Omit<RefreshedFile, 'sha256'>): string {
  return createHash('sha256')
    .update(JSON.stringify([date, source, kept, providers]))
    .digest('hex');
}

/** Returns the value if an update wrote it, and nothing has changed it since. */
export function asRefreshedFile(value: unknown): RefreshedFile | undefined {
  const file = asFields(value) as RefreshedFile | undefined;
  return file && file.sha256 === checksumOf(file) ? file : undefined;
}

const ignoring = (file: string, reason: string): CatalogueChoice => ({
  file,
  problem: `the refreshed price catalogue ${file} is not used, because ${reason}. Run "evalcol prices update", or delete the file`,
});

/** Chooses the refreshed file if it is whole and no older than the bundled catalogue. The library is not loaded. */
export function chooseCatalogue(file = refreshedPath()): CatalogueChoice {
  let text: string;
  try {
    text = readFileSync(file, 'utf8');
  } catch (error) {
    const isAbsent = codeOf(error) === 'ENOENT' || codeOf(error) === 'ENOTDIR';
    return isAbsent ? { file } : ignoring(file, `it cannot be read (${describeReadError(error)})`);
  }
  const refreshed = asRefreshedFile(parseJson(text));
  if (!refreshed) return ignoring(file, 'it is damaged, or was not written by an update');
  if (refreshed.date < BUNDLED.date)
    return ignoring(file, `it is from ${refreshed.date} and the bundled one is from ${BUNDLED.date}`);
  return { file, refreshed };
}

let choice: CatalogueChoice | undefined;

/** The choice is made once, so that a running service does not change its prices halfway through a trace. */
export function catalogueInUse(): CatalogueChoice {
  choice ??= chooseCatalogue();
  return choice;
}

/** Names a catalogue with its date, as in "the bundled catalogue of 2026-10-15". */
export function describeCatalogue({ refreshed }: Pick<CatalogueChoice, 'refreshed'> = catalogueInUse()): string {
  return refreshed ? `the refreshed catalogue of ${refreshed.date}` : `the bundled catalogue of ${BUNDLED.date}`;
}

/** Replaces the library's data. It throws, and keeps its old data, if it cannot read the new. */
export function loadProviders(providers: readonly Provider[]): void {
  priceLibrary().updatePrices(({ setProviderData }) => setProviderData([...providers]));
}

/** The library, with the data of the catalogue in use. */
export const catalogue = lazy(() => {
  const { file, refreshed } = catalogueInUse();
  try {
    if (refreshed) loadProviders(refreshed.providers);
  } catch {
    choice = ignoring(file, 'this version of evalcol cannot read it');
    process.emitWarning(choice.problem as string);
  }
  return priceLibrary();
});
