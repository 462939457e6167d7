import { basename } from 'node:path';
import { SetupError } from '../lib/errors.js';
import { type InputOptions, readInputs } from '../offline/inputs.js';
import { checkDestination } from '../offline/output.js';
import { scoreAndReport, withoutSampling } from '../offline/score-and-report.js';
import type { PublishFlags, ResultOptions } from './commands/options.js';
import { dryRunInputs } from './dry-run.js';
import { offlineConfig, offlineHost, warn } from './offline-setup.js';
import { printReport } from './print-report.js';
import { publisherFor } from './publish.js';

export interface EvalOptions extends InputOptions, ResultOptions, PublishFlags {
  readonly title?: string;
  readonly dryRun?: boolean;
}

export async function evalFiles(files: readonly string[], options: EvalOptions): Promise<number> {
  if (options.dryRun && options.gate)
    throw new SetupError('A dry run scores nothing, so it cannot gate. For the cost of a gated run, use --no-sample');
  const { dryRun, title = titleOf(files) } = options;
  const config = await offlineConfig(options.config, { dryRun, export: options.export && !dryRun });
  if (!dryRun) await checkDestination(options, files, config);
  const send = dryRun ? undefined : publisherFor(options, config.pipelines);
  const inputs = await readInputs(files, config, options);
  const host = offlineHost(options);
  if (dryRun) {
    inputs.warnings.forEach(warn);
    await dryRunInputs(inputs, options.sample ? config : withoutSampling(config), host, options.json ?? false);
    return 0;
  }
  const metadata = { ...options.metadata, files };
  const report = await scoreAndReport({ ...options, inputs, config, host, title, metadata });
  const code = await printReport(report, options);
  return (await send?.()) || code;
}

function titleOf([first = '', ...rest]: readonly string[]): string {
  return basename(first) + (rest.length > 0 ? ` and ${rest.length} more` : '');
}
