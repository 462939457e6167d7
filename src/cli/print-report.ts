import { printable } from '../exporters/console.js';
import { stringifyJson } from '../lib/exact-json.js';
import type { Fields } from '../lib/json.js';
import type { ExportReport } from '../offline/export/backfill-sender.js';
import { count, excerpt } from '../offline/format.js';
import type { Report } from '../offline/score-and-report.js';
import { toStepSummary } from '../offline/scorecard/markdown.js';
import { labelOf, type Scorecard } from '../offline/scorecard/scorecard.js';
import { factLines, headline, overview, percentiles, reliabilityOf } from '../offline/scorecard/wording.js';
import { warn } from './offline-setup.js';
import { addStepSummary, printBlocks } from './terminal.js';

/** Prints a report, adds it to GitHub's step summary and returns the exit code. `extra` is merged into its JSON. */
export async function printReport(
  report: Report,
  { json }: { readonly json?: boolean | undefined },
  extra: Fields = {},
): Promise<number> {
  const { scorecard, files, exports } = report;
  const { gate, warnings } = scorecard;
  warnings.forEach(warn);
  await addStepSummary(toStepSummary(scorecard));
  if (json) console.log(stringifyJson({ ...scorecard, files, exports, ...extra }));
  else
    printBlocks([
      { table: overview(scorecard) },
      { lines: notesOn(scorecard) },
      { table: percentiles(scorecard) },
      { lines: factLines(scorecard) },
      { lines: [...exports.map(exportLine), ...(files.length > 0 ? [`Wrote ${files.join(', ')}`] : [])] },
      {
        heading: headline(scorecard) + (gate.enforced || gate.passed ? '' : '. With --gate, this would exit 1'),
        lines: gate.reasons,
      },
    ]);

  const losses = exports.flatMap(({ exporter, reasons }) =>
    reasons.map((each) => `Exporter ${exporter} did not deliver ${count(each.count)}: ${each.reason}`),
  );
  for (const loss of losses) console.error(printable(loss));
  if (losses.length > 0) return 2;
  return gate.enforced && !gate.passed ? 1 : 0;
}

function notesOn({ evaluators }: Scorecard): string[] {
  return evaluators.flatMap((section) => {
    const [[skip], [error]] = [section.skip_reasons, section.error_reasons];
    return [
      skip && `skipped, such as: ${excerpt(skip.reason, 200)}`,
      error && `error, such as: ${excerpt(error.reason, 200)}`,
      section.reliability?.flaky_count && reliabilityOf(section),
      section.verdict === 'inconclusive' && 'can be left out of the gate with "threshold: 0"',
    ].flatMap((note) => (note ? `${labelOf(section)} ${note}` : []));
  });
}

function exportLine({ exporter, delivered, rejected, undelivered }: ExportReport): string {
  return `Exporter ${exporter}: ${count(delivered)} delivered, ${count(rejected)} rejected, ${count(undelivered)} undelivered`;
}
