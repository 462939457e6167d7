import { serviceSettings } from '../config/service-settings.js';
import { describeMissingEvidence, describeMissingLabel, LABEL_REQUIREMENTS } from '../datasets/labels.js';
import { resolveReadOptions } from '../datasets/read-options.js';
import type { Evaluator } from '../evaluators/define.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { suggest } from '../lib/suggest.js';
import type { Row } from '../model/row.js';
import { processors } from '../processors/index.js';
import type { InputOptions } from './inputs.js';
import { scanFiles } from './scan.js';

interface RowFinding {
  readonly place: string;
  readonly status: 'invalid' | 'unlabelled';
  readonly message: string;
}

export interface DatasetReport {
  readonly labelled: number;
  readonly unlabelled: number;
  readonly invalid: number;
  /** The number of traces. Traces are not normalized into rows here, so they are not checked for an answer key. */
  readonly traces: number;
  /** The first `MAX_FINDINGS` of each status. */
  readonly findings: readonly RowFinding[];
  readonly warnings: readonly string[];
}

const MAX_FINDINGS = 1000;

const evaluators = processors.filter(({ role }) => role === 'evaluator');
const EVALUATOR_TYPES = evaluators.map(({ type }) => type);

/** The evaluators that need no settings. They are run to check answer keys, since each throws on a malformed one. */
const keyReaders = evaluators.filter(
  (each): each is Evaluator => each.config.safeParse({}).success && typeof each === 'function',
);

/** Classifies the files' rows as labelled, unlabelled or invalid. Throws if a file cannot be read at all. */
export async function checkDataset(files: readonly string[], options: InputOptions): Promise<DatasetReport> {
  const counts = { labelled: 0, unlabelled: 0, invalid: 0 };
  const findings: RowFinding[] = [];
  const unreadable: string[] = [];
  const report = (place: string, status: RowFinding['status'], message: string) => {
    if (++counts[status] <= MAX_FINDINGS) findings.push({ place, status, message });
  };
  const { traces, warnings } = scanFiles(files, serviceSettings.parse({}), {
    reading: await resolveReadOptions(options),
    startTask: options.startTask,
    onRow(row, place) {
      const [invalid, missingLabel] = [problemWith(row), describeMissingLabel(row)];
      if (invalid) report(place, 'invalid', invalid);
      else if (missingLabel) report(place, 'unlabelled', missingLabel);
      else counts.labelled++;
    },
    onProblem(place, problem, isUnreadable) {
      if (isUnreadable) unreadable.push(`${place}: ${problem}`);
      else report(place, 'invalid', problem);
    },
  });
  if (unreadable.length > 0) throw new SetupError(unreadable.join('\n'));
  return { ...counts, traces: traces.length, findings, warnings };
}

function problemWith(row: Row): string | undefined {
  const { dimension, expected } = row;
  if (dimension !== null && !EVALUATOR_TYPES.includes(dimension))
    return `dimension: no evaluator is of this type. ${suggest(dimension, [...LABEL_REQUIREMENTS.keys()], 'The usual ones')}`;
  try {
    if (expected) for (const { evaluate } of keyReaders) evaluate(row);
  } catch (error) {
    return messageOf(error);
  }
  return describeMissingEvidence(row);
}
