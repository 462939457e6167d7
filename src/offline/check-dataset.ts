import type { ServiceSettings } from '../config/service-settings.js';
import { LABELLINGS, lackOfEvidence, lackOfLabel } from '../datasets/labels.js';
import { prepareReading } from '../datasets/reading.js';
import type { Evaluator } from '../evaluators/define.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { suggest } from '../lib/suggest.js';
import type { Row } from '../model/row.js';
import { processors } from '../processors/index.js';
import type { InputOptions } from './inputs.js';
import { unwatched } from './progress.js';
import { survey } from './survey.js';

export interface RowFinding {
  readonly place: string;
  readonly status: 'invalid' | 'unlabelled';
  readonly message: string;
}

export interface DatasetReport {
  readonly labelled: number;
  readonly unlabelled: number;
  readonly invalid: number;
  /** These are no rows yet, and are not checked for an answer key. */
  readonly traces: number;
  /** The first `MOST_FINDINGS` of each status. */
  readonly findings: readonly RowFinding[];
  readonly warnings: readonly string[];
}

const MOST_FINDINGS = 1000;

const evaluators = processors.filter(({ role }) => role === 'evaluator');
const TYPES = evaluators.map(({ type }) => type);

/** Each evaluator knows the form of its own answer key. These are the ones that can run with no settings. */
const keyReaders = evaluators.filter(
  (each): each is Evaluator => each.config.safeParse({}).success && typeof each === 'function',
);

/** Sorts the rows of some files into labelled, unlabelled and invalid. Throws if a file cannot be read at all. */
export async function checkDataset(
  files: readonly string[],
  settings: ServiceSettings,
  options: InputOptions = {},
): Promise<DatasetReport> {
  const counts = { labelled: 0, unlabelled: 0, invalid: 0 };
  const findings: RowFinding[] = [];
  const unreadable: string[] = [];
  const report = (place: string, status: RowFinding['status'], message: string) =>
    void (++counts[status] <= MOST_FINDINGS && findings.push({ place, status, message }));
  const surveyor = {
    onRow(row: Row, place: string) {
      const [fault, lack] = [faultOf(row), lackOfLabel(row)];
      if (fault) report(place, 'invalid', fault);
      else if (lack) report(place, 'unlabelled', lack);
      else counts.labelled++;
    },
    onProblem(place: string, problem: string, isUnreadable: boolean) {
      if (isUnreadable) unreadable.push(`${place}: ${problem}`);
      else report(place, 'invalid', problem);
    },
  };
  const reading = await prepareReading(options);
  const { traces, warnings } = survey(files, settings, reading, surveyor, options.startTask ?? unwatched);
  if (unreadable.length > 0) throw new SetupError(unreadable.join('\n'));
  return { ...counts, traces: traces.length, findings, warnings };
}

function faultOf(row: Row): string | undefined {
  const { dimension, expected } = row;
  if (dimension !== null && !TYPES.includes(dimension))
    return `dimension: no evaluator is of this type. ${suggest(dimension, [...LABELLINGS.keys()], 'The usual ones')}`;
  try {
    if (expected) for (const { evaluate } of keyReaders) evaluate(row);
  } catch (error) {
    return messageOf(error);
  }
  return lackOfEvidence(row);
}
