import { formatFinding } from '../config/source.js';
import { SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { counted } from '../offline/format.js';
import { findConfig, findRegistry } from './config-file.js';
import type { DatasetOptions } from './validate-dataset.js';

interface ValidateOptions extends DatasetOptions {
  readonly config?: string;
  readonly json?: boolean;
  readonly connect?: boolean;
}

/** Returns exit code 2 (could not run) for a config with mistakes, and 1 (check failed) for a dataset with mistakes. */
export async function validate(files: readonly string[], options: ValidateOptions): Promise<number> {
  if (options.strict && files.length === 0) throw new SetupError('--strict is for datasets: name their files');
  const config = files.length === 0 || options.config || options.connect ? await validateConfig(options) : undefined;
  // If a plug-in has failed to load, the config's findings say so already, and the files cannot be judged without it.
  const registry =
    files.length > 0 &&
    (await findRegistry(options.config).catch((error) => (config ? undefined : Promise.reject(error))));
  const dataset = registry
    ? await (await import('./validate-dataset.js')).validateDataset(files, { ...options, formats: registry.formats })
    : undefined;
  const valid = config?.valid !== false && dataset?.valid !== false;
  const lines = options.json
    ? [stringifyJson({ valid, ...config?.report, dataset: dataset?.report })]
    : [...(config?.lines ?? []), ...(dataset?.lines ?? [])];
  process.stdout.write(`${lines.join('\n')}\n`);
  return valid ? 0 : config?.valid === false ? 2 : 1;
}

async function validateConfig(options: ValidateOptions) {
  const { file, config, findings } = await findConfig(options.config);
  const connections =
    config && options.connect ? await (await import('./connect.js')).tryConnections(config) : undefined;
  const mistakes = findings.filter(({ severity }) => severity === 'error').length;
  const failures = connections?.filter(({ ok }) => !ok).length ?? 0;
  const valid = Boolean(config) && failures === 0;

  const summary = !config
    ? `${counted(mistakes, 'mistake')}.`
    : `${file} is valid${failures > 0 ? `, but ${counted(failures, 'connection')} failed` : ''}.`;
  const tried = connections?.flatMap(({ path, ok, messages }) =>
    ok
      ? [`${path}: connected`, ...messages.map((each) => `${path}: warning: ${each}`)]
      : `${path}: ${messages.join(' ')}`,
  );
  const lines = [
    ...findings.map(formatFinding),
    ...(tried?.length === 0 ? ['Nothing in it has a connection to check.'] : (tried ?? [])),
    summary,
  ];
  return { valid, report: { findings, connections }, lines };
}
