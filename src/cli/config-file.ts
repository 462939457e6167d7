import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ConfigExcerpt } from '../config/excerpt.js';
import { type LoadOptions, loadConfig, loadRegistry } from '../config/load.js';
import { storageDirectory } from '../config/service-settings.js';
import { formatFinding } from '../config/source.js';
import { SetupError } from '../lib/errors.js';

export const LOCAL_FILES = ['evalcol.yaml', 'evalcol.yml'] as const;
const SHIPPED_DEFAULT = fileURLToPath(new URL('../../config/default.yaml', import.meta.url));

/** Picks the named file, else `./evalcol.yaml`, else the built-in default. Relative paths start from `directory`. */
export function locateConfig(named: string | undefined): { readonly file: string; readonly directory: string } {
  const file = named ?? LOCAL_FILES.find(existsSync);
  // The default config's paths start from the working directory, so that no scores are written into node_modules.
  return file === undefined ? { file: SHIPPED_DEFAULT, directory: process.cwd() } : { file, directory: dirname(file) };
}

/** Finds the storage directory, even if the rest of the config has mistakes or lacks its secrets. */
export function locateStorage(named: string | undefined) {
  const { file, directory } = locateConfig(named);
  const config = new ConfigExcerpt(file);
  const settings = config.read(['service', 'storage'], { directory: storageDirectory });
  return { config, storage: resolve(directory, settings.directory) };
}

export async function findConfig(named: string | undefined, options: LoadOptions = {}) {
  const { file, directory } = locateConfig(named);
  return { file, ...(await loadConfig(file, { directory, ...options })) };
}

/** Returns the registry with the config's plug-ins added, for a command that uses nothing else of the config. */
export const findRegistry = (named: string | undefined) => loadRegistry(locateConfig(named).file);

/** Like `findConfig`, but throws if the config has errors. The findings that it returns are warnings. */
export async function requireConfig(named: string | undefined, options: LoadOptions = {}) {
  const { file, config, findings } = await findConfig(named, options);
  if (!config) throw new SetupError(findings.map(formatFinding).join('\n'));
  return { file, config, findings };
}
