import { hash } from 'node:crypto';
import { z } from 'zod';
import type { ComponentContext } from '../../component/definition.js';
import { parseContext, settingPath } from '../../component/parse-context.js';
import type { ProcessorState } from '../../component/processor.js';
import { exampleToRecord } from '../../datasets/formats/platform-example.js';
import { type PlacedRecord, readDataset, readRows } from '../../datasets/rows-file.js';
import { ApiError } from '../../http/api.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import { asList, dig } from '../../lib/json.js';
import { abridged } from '../../lib/lists.js';
import { withExporterConnection } from '../../platforms/connection.js';
import type { DatasetHost } from '../../platforms/example.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { langfuseConnection } from '../../platforms/langfuse/connection.js';
import { langfuseDatasets } from '../../platforms/langfuse/datasets.js';
import { LangSmithClient } from '../../platforms/langsmith/client.js';
import { langSmithConnection } from '../../platforms/langsmith/connection.js';
import { langSmithDatasets } from '../../platforms/langsmith/datasets.js';
import { type Reference, referencesIn } from './answer-keys.js';

const file = z
  .string()
  .min(1)
  .meta({ title: 'file' })
  .transform((path, context) => {
    const { rows, problems, notes } = readDataset(
      { path: settingPath(path), name: path },
      (reason) => `cannot read ${path}: ${reason}. Paths are relative to the config file`,
      { formats: parseContext().formats },
    );
    const references = referencesIn(rows);
    const isEmpty = references.length + problems.length === 0;
    for (const message of isEmpty ? [`no row of ${path} has an answer key or an output`] : abridged(problems))
      context.addIssue({ code: 'custom', message });
    return { references, notes };
  });

const dataset = z.string().min(1).describe('The name of the dataset.');

export const sourceSettings = {
  path: file
    .optional()
    .describe(
      'A [dataset](../datasets.md) file, read once at start. For a row with no `expected`, what it recorded is the answer key.',
    ),
  langfuse: withExporterConnection('langfuse', langfuseConnection, {
    dataset,
    version: z.iso
      .datetime({ offset: true, error: 'expected a time with its zone, such as 2026-06-01T12:00:00Z' })
      .transform((time) => new Date(time).toISOString())
      .optional()
      .describe('Reads the items as they were at this time.'),
  })
    .optional()
    .describe(
      "Instead of `path`: a dataset in Langfuse, read once at start. The connection defaults to that of the config's `langfuse` exporter.",
    ),
  langsmith: withExporterConnection('langsmith', langSmithConnection, {
    dataset,
    as_of: z.string().min(1).optional().describe('Reads the examples as they were at this time or tag.'),
  })
    .optional()
    .describe('Instead of `path`: a dataset in LangSmith. It works as `langfuse` does.'),
};

type Sources = z.output<z.ZodObject<typeof sourceSettings>>;

/** Falls back on the last copy that was fetched, so that a platform's outage does not stop evalcol from starting. */
export async function fetchReferences(
  { langfuse, langsmith }: Omit<Sources, 'path'>,
  state: ProcessorState | undefined,
  context: ComponentContext,
): Promise<readonly Reference[]> {
  const { id, clock, log } = context;
  const retryPolicy = { clock, timeout: 20_000, retries: 2 };
  const host = langfuse
    ? langfuseDatasets(new LangfuseClient(langfuse, retryPolicy))
    : langsmith && langSmithDatasets(new LangSmithClient(langsmith, retryPolicy));
  const block = langfuse ?? langsmith;
  if (!host || !block) return [];

  const pin = langfuse?.version ?? langsmith?.as_of;
  const what = `${host.name}'s dataset "${block.dataset}"`;
  const origin = hash('sha256', JSON.stringify([host.name, block.endpoint.reveal(), block.dataset, pin]));
  let records: readonly PlacedRecord[];
  try {
    records = await fetchRecords(host, block.dataset, pin);
    await state?.write({ origin, records });
  } catch (error) {
    const problem = `${id}: cannot read ${what}: ${error instanceof ApiError ? error.summary : messageOf(error)}`;
    const copy = await state?.read();
    if (dig(copy, 'origin') !== origin) throw new SetupError(problem);
    log.warn({}, `${problem}. Using the copy from an earlier start`);
    records = asList(dig(copy, 'records')) as readonly PlacedRecord[];
  }

  const { rows, problems } = readRows(records);
  const references = referencesIn(rows);
  if (problems.length > 0)
    log.warn({}, `${id}: ${problems.length} item(s) of ${what} are left out: ${abridged(problems).join('; ')}`);
  if (references.length === 0)
    log.warn({}, `${id}: no item of ${what} has an expected output, so no row will get a key`);
  return references;
}

async function fetchRecords(host: DatasetHost, name: string, pin: string | undefined): Promise<PlacedRecord[]> {
  const found = await host.find(name);
  if (!found) throw new Error('there is none of that name');
  const records: PlacedRecord[] = [];
  for await (const example of found.examples(pin))
    if (!example.isArchived) records.push({ place: `item ${example.id}`, value: exampleToRecord(example) });
  return records;
}
