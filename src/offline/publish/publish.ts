import { parse } from 'node:path';
import pLimit from 'p-limit';
import { ApiError } from '../../http/api.js';
import { SetupError } from '../../lib/errors.js';
import { asList, asText, sameJson } from '../../lib/json.js';
import { abridged } from '../../lib/lists.js';
import { makeRow, type Row } from '../../model/row.js';
import { type DatasetHost, type Example, exampleId, exampleOf, includes } from '../../platforms/example.js';
import type { PlatformClient } from '../../platforms/hosts.js';
import { LangfuseClient } from '../../platforms/langfuse/client.js';
import { keyOf } from '../../platforms/push.js';
import { langfusePublisher } from './langfuse.js';
import { langSmithPublisher } from './langsmith.js';
import {
  type Item,
  type Placement,
  type Publication,
  type Publisher,
  publicationOf,
  type WholeResult,
} from './publication.js';
import { REQUEST_BYTES } from './spans.js';

export interface PublishOptions {
  /** The platform's dataset that the experiment is on. If unset, the one that the result names, else its file's name. */
  readonly dataset?: string | undefined;
  /** For Langfuse: from a score's name to the id of its config. */
  readonly scoreConfigs?: Readonly<Record<string, string>> | undefined;
}

export interface Published {
  readonly platform: string;
  readonly id: string;
  readonly name: string;
  readonly dataset: string;
  readonly runs: number;
  readonly scores: number;
  /** Examples whose question or answer key the platform has otherwise. They were left as they are. */
  readonly differing_examples: number;
  /** What the platform would not take. The rest is there. */
  readonly refused: readonly string[];
}

/** Leaves room for the escapes of JSON inside JSON. */
const LARGEST_ROW = REQUEST_BYTES / 2;

/** Sends a result to Langfuse or LangSmith as an experiment. Nothing is written unless every value can be. */
export async function publish(
  result: WholeResult,
  client: PlatformClient,
  options: PublishOptions = {},
): Promise<Published> {
  const publisher =
    client instanceof LangfuseClient ? langfusePublisher(client, options.scoreConfigs) : langSmithPublisher(client);
  const publication = publicationOf(result);
  const { id, name, items, summaries, metadata } = publication;
  const problems = await problemsIn(publication, publisher);
  if (problems.length > 0) throw new SetupError([...abridged(problems), 'Nothing was published.'].join('\n'));

  const dataset =
    options.dataset ?? asText(metadata.dataset) ?? parse(asText(asList(metadata.files)?.[0]) ?? name).name;
  try {
    const placement = await place(items, publisher.datasets, dataset);
    const refused = await publisher.write(publication, placement);
    const scores = items.reduce((sum, item) => sum + item.scores.length, summaries.length);
    return {
      platform: publisher.datasets.name,
      id,
      name,
      dataset,
      runs: items.length,
      scores,
      differing_examples: placement.changed,
      refused,
    };
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    throw new SetupError(
      `${error.message}\nThe experiment is not whole there. Publishing the same result again completes it.`,
    );
  }
}

async function problemsIn({ items, summaries }: Publication, { faultIn }: Publisher): Promise<string[]> {
  const problems = items.length === 0 ? ['There is no row to publish'] : [];
  for (const { row, metadata } of items) {
    const { inputs, outputs, expected, tool_calls } = row;
    if (inputs === null) problems.push(`${row.id}: the row has no input, so it can be no example`);
    if (Buffer.byteLength(JSON.stringify([inputs, outputs, expected, tool_calls, metadata])) > LARGEST_ROW)
      problems.push(`${row.id}: the row is too large for one request`);
  }
  for (const score of [...items.flatMap(({ scores }) => scores), ...summaries]) {
    const fault =
      typeof score.value === 'number' && !Number.isFinite(score.value)
        ? 'its value is no number'
        : await faultIn(score);
    if (fault) problems.push(`${score.row_id || 'summary'}: score "${score.name}": ${fault}`);
  }
  return problems;
}

/** Finds each run's example, under the id that `datasets push` would give it, and adds those that are missing. */
async function place(
  items: readonly Item[],
  host: DatasetHost,
  name: string,
): Promise<Placement & { readonly changed: number }> {
  const dataset = (await host.find(name)) ?? (await host.create(name));
  const existing = new Map<string, Example>();
  for await (const example of dataset.examples()) existing.set(example.id, example);

  const ids = new Map<Item, string>();
  const missing = new Map<string, Row>();
  const changed = new Set<string>();
  for (const item of items) {
    const row = exampleRow(item);
    const id = existing.has(row.id) ? row.id : exampleId(dataset.id, keyOf(row));
    ids.set(item, id);
    const [there, here] = [existing.get(id), exampleOf(row, false)];
    if (there && !(includes(here.inputs, there.inputs) && sameJson(there.outputs, here.outputs ?? there.outputs)))
      changed.add(id);
    if (!existing.has(id) && !missing.has(id)) missing.set(id, row);
  }
  await pLimit(4).map([...missing], ([id, row]) => dataset.add({ ...exampleOf(row, false), id }));
  return { changed: changed.size, datasetId: dataset.id, exampleOf: (item) => ids.get(item) ?? '' };
}

/** The question without the run. An id that only counts rows names no example, and neither does a case made of it. */
function exampleRow({ row }: Item): Row {
  const { example_id, repetition: _, framework: __, framework_version: ___, ...metadata } = row.metadata;
  const named = (id: string | null) => (id === null || /^row-\d+$/.test(id) ? null : id);
  const { inputs, expected, tags, dimension } = row;
  return makeRow({
    id: named(asText(example_id) ?? row.id) ?? '',
    case_id: named(row.case_id),
    inputs,
    expected,
    tags,
    dimension,
    metadata,
  });
}
