import type { Config } from '../config/load.js';
import { type ReadOptions, resolveReadOptions } from '../datasets/read-options.js';
import { DatasetReader } from '../datasets/reader.js';
import { SetupError } from '../lib/errors.js';
import { abridged, MAX_PROBLEMS } from '../lib/lists.js';
import type { Row } from '../model/row.js';
import type { Trace } from '../model/span.js';
import type { RowOverride } from '../pipelines/pipelines.js';
import type { StartTask, Task } from './progress.js';
import { scanFiles } from './scan.js';

export interface Inputs {
  /** Complete traces, even where one trace's spans were spread over several files. */
  readonly traces: readonly Trace[];
  /** Reads the rows from their files again, so that a dataset need not fit in memory. */
  rows(): Iterable<Row> | AsyncIterable<Row>;
  readonly warnings: readonly string[];
  /** Reasons why the inputs are incomplete, such as an interrupted experiment. Any reason fails the gate. */
  readonly gateBlockers?: readonly string[];
  /** Changes to the row that each trace becomes, by trace id. */
  readonly overrides?: ReadonlyMap<string, RowOverride>;
  /** Starts a progress bar for scoring the traces and rows. */
  startTask?(): Task | undefined;
}

export interface InputOptions extends ReadOptions {
  readonly startTask?: StartTask;
}

/** Reads every file once, so that all errors in the files are reported before anything is scored. */
export async function readInputs(
  files: readonly string[],
  { service: settings, formats }: Pick<Config, 'service' | 'formats'>,
  options: InputOptions,
): Promise<Inputs> {
  const { startTask } = options;
  const reading = await resolveReadOptions({ ...options, formats });
  const problems: string[] = [];
  let problemCount = 0;
  const onProblem = (place: string, problem: string) => {
    if (++problemCount <= MAX_PROBLEMS) problems.push(`${place}: ${problem}`);
  };
  const { traces, datasets, latest, joined, rowCount, warnings } = scanFiles(files, settings, {
    reading,
    startTask,
    onProblem,
  });

  if (problemCount > 0) throw new SetupError(abridged(problems, MAX_PROBLEMS, problemCount).join('\n'));
  if (traces.length + rowCount === 0)
    throw new SetupError([...warnings, 'There is no row or trace to score.'].join('\n'));
  return {
    traces,
    warnings,
    startTask: () => startTask?.('Scoring', traces.length + rowCount, 'rows'),
    *rows() {
      const reader = new DatasetReader(reading);
      let count = joined.length;
      for (const file of datasets) {
        for (const item of reader.read({ path: file, name: file })) {
          if ('problem' in item)
            throw new SetupError(`${item.place}: ${item.problem}. The file changed while it was read`);
          if (!('row' in item) || !latest.stands(item.row.id, item.revision)) continue;
          count++;
          yield item.row;
        }
      }
      if (count !== rowCount)
        throw new SetupError(`There were ${rowCount} rows, and now ${count}. A file changed while it was read`);
      yield* joined;
    },
  };
}
