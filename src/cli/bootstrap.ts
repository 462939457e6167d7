import { createWriteStream, existsSync } from 'node:fs';
import { mkdir, realpath, rename, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { z } from 'zod';
import type { Config } from '../config/load.js';
import { builtIn } from '../config/registry.js';
import { jsonLines, table } from '../datasets/files/write.js';
import { LABEL_REQUIREMENTS } from '../datasets/labels.js';
import { codeOf, messageOf, SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { suggest } from '../lib/suggest.js';
import { type BootstrapCounts, type BootstrapSettings, draftRecords, redactorsOf } from '../offline/bootstrap.js';
import { type InputOptions, readInputs } from '../offline/inputs.js';
import { requireConfig } from './config-file.js';
import { processHost } from './host.js';
import { WARNING_LOG, warn } from './offline-setup.js';

export interface BootstrapOptions extends InputOptions, BootstrapSettings {
  readonly from?: readonly string[];
  readonly out: string;
  readonly config?: string;
  readonly force?: boolean;
  readonly json?: boolean;
}

export async function bootstrap(named: readonly string[], options: BootstrapOptions): Promise<void> {
  const { out, dimension } = options;
  const files = [...named, ...(options.from ?? [])];
  if (files.length === 0) throw new SetupError('Name the files to draft from: evalcol bootstrap FILE...');
  if (dimension !== undefined && !LABEL_REQUIREMENTS.has(dimension))
    throw new SetupError(
      `--dimension: there is no "${dimension}". ${suggest(dimension, [...LABEL_REQUIREMENTS.keys()], 'Dimensions')}`,
    );
  await checkOut(out, files, options.force ?? false);
  const config = await configFor(options.config);

  const inputs = await readInputs(files, config, options);
  inputs.warnings.forEach(warn);
  const host = { ...processHost(), log: WARNING_LOG };

  const tally: BootstrapCounts = { drafted: 0, references: 0, left_out: {} };
  const leftOut = () => Object.entries(tally.left_out).map(([reason, count]) => `Left out ${count}: ${reason}.`);
  const partial = `${out}.partial`;
  try {
    await mkdir(dirname(out), { recursive: true });
    const write = /\.csv$/i.test(out) ? table : jsonLines;
    await pipeline(write(draftRecords(inputs, config, host, options, tally)), createWriteStream(partial));
    if (tally.drafted === 0) throw new SetupError([...leftOut(), 'There is nothing to draft.'].join('\n'));
    await rename(partial, out);
  } catch (error) {
    await rm(partial, { force: true }).catch(() => {});
    throw codeOf(error) ? new SetupError(`Cannot write ${out} (--out): ${messageOf(error)}`) : error;
  }

  const masked_by = options.redact ? redactorsOf(config) : [];
  const report = [
    `Drafted ${tally.drafted} row${tally.drafted === 1 ? '' : 's'} in ${out}.`,
    ...(options.reference ? [`${tally.references} of them have their own trajectory as the reference.`] : []),
    ...leftOut(),
    masked_by.length > 0
      ? `Its text is masked by ${masked_by.join(', ')}.`
      : 'Its text is as it was recorded: read it before you commit it, or add a redact processor.',
    "Next, follow each row's _review hint, and check the result with: evalcol validate --strict FILE",
  ];
  console.log(options.json ? stringifyJson({ file: out, ...tally, masked_by }) : report.join('\n'));
}

/** Refuses to replace a file without `--force`, because it may hold hours of someone's labelling. */
async function checkOut(out: string, files: readonly string[], force: boolean): Promise<void> {
  if (/\.(tsv|ya?ml|xlsx?)$/i.test(out)) throw new SetupError('--out takes a .jsonl or a .csv file');
  if (!existsSync(out)) return;
  const [real, ...inputs] = await Promise.all([out, ...files].map((path) => realpath(path).catch(() => undefined)));
  if (inputs.includes(real)) throw new SetupError(`${out} is an input, and would be replaced. Choose another --out`);
  if (!force) throw new SetupError(`${out} exists. Choose another --out, or replace it with --force`);
}

/** Skips the settings of `references`, because the file that they name may be the one that is being drafted. */
async function configFor(named: string | undefined): Promise<Config> {
  const processors = builtIn.processors.map((each) =>
    each.type === 'references' ? { ...each, config: z.looseObject({}) } : each,
  );
  const options = { offline: true, dryRun: true, registry: { ...builtIn, processors } };
  return (await requireConfig(named, options)).config;
}
