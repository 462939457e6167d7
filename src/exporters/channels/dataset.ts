import type { Channel, ExportRecord, RecordResult } from '../../component/exporter.js';
import type { Clock } from '../../lib/clock.js';
import { recent } from '../../lib/memo.js';
import type { Run } from '../../model/run.js';
import { type DatasetHost, type Example, type ExampleSource, exampleId, exampleOf } from '../../platforms/example.js';
import { rejected, sendEach } from '../sending.js';
import { isSelected, type Selection } from './selection.js';

interface ExampleRecord extends Example {
  /** The row's id. */
  readonly id: string;
  readonly source: ExampleSource;
}

export interface DatasetTarget {
  readonly host: DatasetHost;
  sourceOf(run: Run): ExampleSource;
  /** Handles the error of a platform that has not yet ingested the source run, and rethrows any other. */
  onError?(record: ExportRecord<unknown>, error: unknown): RecordResult;
}

const DATASET_CACHE_MS = 60_000;

/** Adds rows to a dataset as examples. An example's id is derived from its row's, so a repeated send adds no duplicate. */
export function datasetChannel(
  selection: Selection,
  { host, sourceOf, onError }: DatasetTarget,
  clock: Clock,
): Channel {
  const open = recent(clock, async (name) => (await host.find(name)) ?? host.create(name));
  return {
    when: selection.when,
    batchSize: 20,
    select: (run) =>
      isSelected(selection, run) ? [{ id: run.row.id, ...exampleFor(run), source: sourceOf(run) }] : [],
    async send(batch) {
      const dataset = await open(selection.name, DATASET_CACHE_MS);
      return sendEach(batch.records<ExampleRecord>(), batch.signal, 4, async (record) => {
        const { id, source, ...example } = record.value;
        if (Object.keys(example.inputs).length === 0)
          return rejected('the row has no input, so it cannot be a test case. Check that content capture is on');
        const added = dataset.add({ ...example, id: exampleId(dataset.id, id) }, source).then(() => undefined);
        return onError ? added.catch((error) => onError(record, error)) : added;
      });
    },
  };
}

/** The agent's answer goes in the metadata for a person to read. It is never the expected output. */
function exampleFor({ row, scores }: Run): Example {
  const { inputs: _, metadata: __, ...expected } = row.expected ?? {};
  const { metadata, ...example } = exampleOf({ ...row, expected }, false);
  const values = scores.filter(({ status, span_id }) => status === 'scored' && span_id === null);
  const { trace_id, session_id, output } = row;
  return {
    ...example,
    metadata: {
      ...metadata,
      evalcol: {
        trace_id,
        session_id,
        observed_output: output,
        scores: Object.fromEntries(values.map(({ name, value }) => [name, value])),
      },
    },
  };
}
