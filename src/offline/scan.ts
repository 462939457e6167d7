import { existsSync, statSync } from 'node:fs';
import type { ServiceSettings } from '../config/service-settings.js';
import type { ResolvedReadOptions } from '../datasets/read-options.js';
import { DatasetReader, type ReadItem } from '../datasets/reader.js';
import { LatestRevisions } from '../datasets/revisions.js';
import { addIfNew, sumOf } from '../lib/lists.js';
import type { Row } from '../model/row.js';
import type { StartTask } from './progress.js';
import { KeyIndex } from './statistics/key-index.js';
import { TraceAssembler } from './traces.js';

interface ScanOptions {
  readonly reading: ResolvedReadOptions;
  readonly startTask: StartTask | undefined;
  /** Called for each row that could be read and whose id is unique. */
  onRow?(row: Row, place: string): void;
  /** `isUnreadable` is true when the whole file cannot be read. */
  onProblem(place: string, problem: string, isUnreadable: boolean): void;
}

const MAX_WARNINGS = 20;
const SAME_ID = 'an earlier row has the same id. Repeats of one case share a case_id, and differ in id';

/** Reads every file once, to find its errors and to collect the traces and joined rows, which cannot be streamed. */
export function scanFiles(files: readonly string[], settings: ServiceSettings, options: ScanOptions) {
  const { reading, startTask, onRow, onProblem } = options;
  const reader = new DatasetReader(reading);
  const assembler = new TraceAssembler(settings);
  const ids = new KeyIndex();
  const warnings: string[] = [];
  let warningCount = 0;
  const warn = (message: string) => {
    if (++warningCount <= MAX_WARNINGS) warnings.push(message);
  };
  let rowCount = 0;
  const latest = new LatestRevisions();
  /** The revisions that were seen of each row that has several. */
  const revised = new Set<string>();

  const take = (item: ReadItem) => {
    const { place } = item;
    if ('problem' in item) onProblem(place, item.problem, item.isUnreadable ?? false);
    else if ('note' in item) warn(`${place}: ${item.note}`);
    else if ('row' in item) {
      const { row, revision = 1 } = item;
      latest.note(row.id, revision);
      const isNew = ids.addIfNew(row.id);
      // The revisions of a row may come in any order, as when rotated files are named newest first.
      const isRevision = !latest.stands(row.id, 1) && addIfNew(revised, `${revision} ${row.id}`);
      if (isNew) {
        rowCount++;
        onRow?.(row, place);
      } else if (!isRevision) onProblem(place, SAME_ID, false);
    } else {
      const { rejected, message } = item.telemetry;
      if (rejected > 0)
        warn(`${place}: ${rejected} invalid span(s) or log record(s) are left out. The first: ${message}`);
      for (const id of assembler.add(item.telemetry))
        if (!ids.addIfNew(id)) onProblem(`${place}, trace ${id}`, SAME_ID, false);
    }
  };

  // The files that contain rows. The rows are not kept in memory, so these files are read again to score them.
  const datasets: string[] = [];
  // A missing file counts as empty here, and is reported when it is read.
  const totalSize = sumOf(files, (file) => (existsSync(file) ? statSync(file).size : 0));
  const task = startTask?.('Reading', totalSize, 'bytes');
  try {
    for (const file of files) {
      let [hasRows, hasText, hasTextInMetadata] = [false, false, false];
      for (const item of reader.read({ path: file, name: file, onBytes: task?.advance })) {
        take(item);
        if (!('row' in item)) continue;
        const { input, output, metadata } = item.row;
        hasRows = true;
        hasText ||= (input ?? output) !== null;
        hasTextInMetadata ||= !hasText && Object.values(metadata).some((value) => typeof value === 'string');
      }
      if (hasRows) datasets.push(file);
      // Fields with unknown names go into the metadata, so the input and output are probably there.
      if (hasTextInMetadata && !hasText)
        warn(`${file}: no row has an input or an output. Name their fields with --input-field and --output-field`);
    }
  } finally {
    task?.end();
  }
  // Rows that are joined from several records are complete only now.
  const last = [...reader.finish()];
  last.forEach(take);

  const { traces, spanless } = assembler.finish();
  if (spanless > 0) warn(`${spanless} trace(s) have log records but no span, and are left out`);
  if (warningCount > MAX_WARNINGS) warnings.push(`and ${warningCount - MAX_WARNINGS} more warnings`);
  return {
    traces,
    datasets,
    latest,
    joined: last.flatMap((item) => ('row' in item ? item.row : [])),
    rowCount,
    warnings,
  };
}
