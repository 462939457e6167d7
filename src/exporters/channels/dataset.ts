import type { Channel, ExportRecord, RecordResult } from '../../component/exporter.js';
import type { Clock } from '../../lib/clock.js';
import { recent } from '../../lib/memo.js';
import type { Run } from '../../model/run.js';
import { type DatasetHost, type Example, exampleId, exampleOf, type Source } from '../../platforms/example.js';
import { rejected, sendEach } from '../sending.js';
import { type Choice, isChosen } from './choice.js';

interface ExampleRecord extends Example {
  /** The row's. */
  readonly id: string;
  readonly source: Source;
}

export interface Collection {
  readonly host: DatasetHost;
  sourceOf(update: Run): Source;
  /** For a platform that may not have the source yet. Throws on what is no such fault. */
  onFault?(item: ExportRecord<unknown>, error: unknown): RecordResult;
}

const DATASET_MS = 60_000;

/** Makes rows into a dataset's examples. Each has an id made of the row's, so a repeat lands on itself. */
export function datasetChannel(choice: Choice, { host, sourceOf, onFault }: Collection, clock: Clock): Channel {
  const open = recent(clock, async (name) => (await host.find(name)) ?? host.create(name));
  return {
    when: choice.when,
    batchSize: 20,
    select: (update) =>
      isChosen(choice, update) ? [{ id: update.row.id, ...exampleFor(update), source: sourceOf(update) }] : [],
    async send(shipment) {
      const dataset = await open(choice.name, DATASET_MS);
      return sendEach<ExampleRecord>(shipment, 4, async (item) => {
        const { id, source, ...example } = item.value;
        if (Object.keys(example.inputs).length === 0)
          return rejected('the row has no input, so it cannot be a test case. Check that content capture is on');
        const added = dataset.add({ ...example, id: exampleId(dataset.id, id) }, source).then(() => undefined);
        return onFault ? added.catch((error) => onFault(item, error)) : added;
      });
    },
  };
}

/** What the agent answered is there to be looked at, and is never the expected output. */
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
