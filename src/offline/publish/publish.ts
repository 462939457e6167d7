import { parse } from 'node:path';
import pLimit from 'p-limit';
import { ApiError } from '../../http/api.js';
import { SetupError } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { asList, asText, sameJson } from '../../lib/json.js';
import { abridged } from '../../lib/lists.js';
import { makeRow, type Row } from '../../model/row.js';
import { containsFields, type DatasetHost, type Example, exampleId, exampleOf } from '../../platforms/example.js';
import type { PlatformClient } from '../../platforms/hosts.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { keyOf } from '../../platforms/push.js';
import { langfusePublisher } from './langfuse.js';
import { langSmithPublisher } from './langsmith.js';
import {
  type DatasetLink,
  type LoadedResult,
  type Publication,
  type PublishedRun,
  type Publisher,
  publicationOf,
} from './publication.js';
import { MAX_REQUEST_BYTES } from './spans.js';

export interface PublishOptions {
  /** The platform's dataset for the experiment. Defaults to the one that the result names, or else its file's name. */
  readonly dataset?: string | undefined;
  /** For Langfuse only: maps a score's name to the id of its score config. */
  readonly scoreConfigs?: Readonly<Record<string, string>> | undefined;
}

export interface Published {
  readonly platform: string;
  readonly id: string;
  readonly name: string;
  readonly dataset: string;
  readonly runs: number;
  readonly scores: number;
  /** The number of examples whose input or answer key differs on the platform. They were not changed. */
  readonly differing_examples: number;
  /** A message for each thing that the platform refused. Everything else was published. */
  readonly refused: readonly string[];
}

/** A row is sent as JSON inside JSON, so half of a request is left for escaping. */
const MAX_ROW_BYTES = MAX_REQUEST_BYTES / 2;

/** Sends a result to Langfuse or LangSmith as an experiment. Every value is checked before anything is written. */
export async function publish(
  result: LoadedResult,
  client: PlatformClient,
  options: PublishOptions = {},
): Promise<Published> {
  const publisher =
    client instanceof LangfuseClient ? langfusePublisher(client, options.scoreConfigs) : langSmithPublisher(client);
  const publication = publicationOf(result);
  const { id, name, runs, summaries, metadata } = publication;
  const problems = await problemsIn(publication, publisher);
  if (problems.length > 0) throw new SetupError([...abridged(problems), 'Nothing was published.'].join('\n'));

  const dataset =
    options.dataset ?? asText(metadata.dataset) ?? parse(asText(asList(metadata.files)?.[0]) ?? name).name;
  try {
    const link = await linkToDataset(runs, publisher.datasets, dataset);
    const refused = await publisher.write(publication, link);
    const scores = runs.reduce((sum, run) => sum + run.scores.length, summaries.length);
    return {
      platform: publisher.datasets.name,
      id,
      name,
      dataset,
      runs: runs.length,
      scores,
      differing_examples: link.changed,
      refused,
    };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new SetupError(
      `${error.message}\nThe experiment was only partly published. Publishing the same result again completes it.`,
    );
  }
}

async function problemsIn({ runs, summaries }: Publication, { problemWith }: Publisher): Promise<string[]> {
  const problems = runs.length === 0 ? ['There is no row to publish'] : [];
  for (const { row, metadata } of runs) {
    const { inputs, outputs, expected, tool_calls } = row;
    if (inputs === null) problems.push(`${row.id}: the row has no input, so it cannot be a dataset example`);
    if (Buffer.byteLength(stringifyJson([inputs, outputs, expected, tool_calls, metadata])) > MAX_ROW_BYTES)
      problems.push(`${row.id}: the row is too large for one request`);
  }
  for (const score of [...runs.flatMap(({ scores }) => scores), ...summaries]) {
    const isNotFinite = typeof score.value === 'number' && !Number.isFinite(score.value);
    const problem = isNotFinite ? 'its value is not a finite number' : await problemWith(score);
    if (problem) problems.push(`${score.row_id || 'summary'}: score "${score.name}": ${problem}`);
  }
  return problems;
}

/** Finds each run's example, under the id that `datasets push` would give it, and adds those that are missing. */
async function linkToDataset(
  runs: readonly PublishedRun[],
  host: DatasetHost,
  name: string,
): Promise<DatasetLink & { readonly changed: number }> {
  const dataset = (await host.find(name)) ?? (await host.create(name));
  const existing = new Map<string, Example>();
  for await (const example of dataset.examples()) existing.set(example.id, example);

  const ids = new Map<PublishedRun, string>();
  const missing = new Map<string, Row>();
  const changed = new Set<string>();
  for (const run of runs) {
    const row = exampleRow(run);
    const id = existing.has(row.id) ? row.id : exampleId(dataset.id, keyOf(row));
    ids.set(run, id);
    const [stored, local] = [existing.get(id), exampleOf(row, false)];
    if (
      stored &&
      !(containsFields(local.inputs, stored.inputs) && sameJson(stored.outputs, local.outputs ?? stored.outputs))
    )
      changed.add(id);
    if (!existing.has(id) && !missing.has(id)) missing.set(id, row);
  }
  await pLimit(4).map([...missing], ([id, row]) => dataset.add({ ...exampleOf(row, false), id }));
  return { changed: changed.size, datasetId: dataset.id, exampleOf: (run) => ids.get(run) ?? '' };
}

/**
 * Returns the row's example: its input and answer key. A generated id such as `row-3` is only a position, so it is not
 * used as an id or a case id.
 */
function exampleRow({ row }: PublishedRun): Row {
  const { example_id, repetition: _, framework: __, framework_version: ___, ...metadata } = row.metadata;
  const unlessGenerated = (id: string | null) => (id === null || /^row-\d+$/.test(id) ? null : id);
  const { inputs, expected, tags, dimension } = row;
  return makeRow({
    id: unlessGenerated(asText(example_id) ?? row.id) ?? '',
    case_id: unlessGenerated(row.case_id),
    inputs,
    expected,
    tags,
    dimension,
    metadata,
  });
}
