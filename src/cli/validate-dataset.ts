import { printable } from '../exporters/console.js';
import { MAX_PROBLEMS } from '../lib/lists.js';
import { checkDataset, type DatasetReport } from '../offline/check-dataset.js';
import type { InputOptions } from '../offline/inputs.js';

export interface DatasetOptions extends InputOptions {
  readonly strict?: boolean;
}

/** Checks datasets, and returns the result both as a report for `--json` and as lines of text. */
export async function validateDataset(files: readonly string[], options: DatasetOptions) {
  const report = await checkDataset(files, options);
  const { labelled, unlabelled, invalid, traces } = report;
  const isEmpty = labelled + unlabelled + invalid + traces === 0;
  const valid = !isEmpty && invalid === 0 && !(options.strict && unlabelled + traces > 0);
  const lines = [
    ...report.warnings.map((warning) => `warning: ${warning}`),
    ...listed(report, 'invalid'),
    ...listed(report, 'unlabelled'),
    ...(traces > 0 ? [`${traces} trace(s) can be read. To label them, draft a dataset with evalcol bootstrap.`] : []),
    isEmpty ? 'There are no rows.' : `${labelled} labelled, ${unlabelled} unlabelled, ${invalid} invalid.`,
    ...(invalid > 0 && labelled + unlabelled === 0 && files.some((file) => /\.ya?ml$/i.test(file))
      ? ['To check a config, name it with --config.']
      : []),
    ...(!valid && !isEmpty && invalid === 0 ? ['With --strict, every row needs an answer key.'] : []),
  ];
  return { valid, report, lines: lines.map(printable) };
}

function listed(report: DatasetReport, status: 'invalid' | 'unlabelled'): string[] {
  const shown = report.findings.filter((finding) => finding.status === status).slice(0, MAX_PROBLEMS);
  const more = report[status] - shown.length;
  return [
    ...shown.map(({ place, message }) => `${place}: ${status}: ${message}`),
    ...(more > 0 ? [`and ${more} more ${status}`] : []),
  ];
}
