import { ownAnswerKey, readExpected } from '../datasets/answer-key.js';
import { unwrapSingle } from '../datasets/formats/platform-example.js';
import { type Fields, isFields, sameJson } from '../lib/json.js';
import { isFromDataset, type Row } from '../model/row.js';
import { stableId } from '../model/score.js';

/** One case in a platform's dataset. Plain text is wrapped as `{input: text}` or `{output: text}`. */
export interface Example {
  readonly inputs: Fields;
  /** The answer key. */
  readonly outputs: Fields | null;
  readonly metadata: Fields;
}

export interface StoredExample extends Example {
  readonly id: string;
  readonly isArchived?: boolean;
}

/** Identifies the run that an example came from, using the platform's own field names. */
export type ExampleSource = Fields;

export interface RemoteDataset {
  readonly id: string;
  /** Lists the examples. `pin` selects an earlier version of the dataset. */
  examples(pin?: string): AsyncIterable<StoredExample>;
  /** Adding is idempotent, so it is safe to retry. */
  add(example: StoredExample, source?: ExampleSource): Promise<unknown>;
  update(example: StoredExample): Promise<unknown>;
}

/** The dataset operations that evalcol needs from a platform. */
export interface DatasetHost {
  readonly name: string;
  find(name: string): Promise<RemoteDataset | undefined>;
  create(name: string): Promise<RemoteDataset>;
}

/** Ids must be unique across datasets on both platforms. They are stored there, so never change this formula. */
export function exampleId(datasetId: string, key: string): string {
  return stableId(`example\n${datasetId}\n${key}`);
}

/** If `wentRight` is true and the row has no answer key, the run's own answer becomes the key. */
export function exampleOf(row: Row, wentRight: boolean): Example {
  const { case_id, tags, context, dimension } = row;
  return {
    inputs: inputsOf(row),
    outputs: withoutDuplicateAnswer(row.expected ?? (wentRight ? ownAnswerKey(row) : {})),
    metadata: {
      ...row.metadata,
      ...(case_id !== null && { case_id }),
      ...(tags.length > 0 && { tags }),
      ...(context.length > 0 && { context }),
      ...(dimension !== null && { dimension }),
    },
  };
}

/** Includes earlier turns, since they are part of the case. A trace's system prompt alone does not count as one. */
export function inputsOf(row: Row): Fields {
  const { inputs, messages } = row;
  const history = messages.slice(0, messages.findLastIndex(({ role }) => role === 'user') + 1);
  const hasHistory = isFromDataset(row) ? history.length > 1 : history.some(({ role }) => role === 'assistant');
  return hasHistory && (!inputs || unwrapSingle(inputs, 'input') !== inputs)
    ? { ...inputs, messages: history }
    : (inputs ?? {});
}

/** An answer key can hold one answer as `output` and `outputs`. Keeping one spares editors from updating both. */
function withoutDuplicateAnswer({ outputs, ...rest }: Fields): Fields | null {
  const isDuplicate = outputs == null || (isFields(outputs) && containsFields(rest, outputs));
  const key = isDuplicate ? rest : { ...rest, outputs };
  // An answer with the user's own field names is stored unwrapped, where the platform's evaluators expect it.
  const isAnswerAlone =
    isFields(outputs) &&
    Object.keys(rest).every((name) => name === 'output' && Object.values(outputs).includes(rest.output));
  if (isAnswerAlone && sameJson(readExpected(outputs)?.outputs, outputs)) return outputs;
  return Object.keys(key).length > 0 ? key : null;
}

export function containsFields(whole: Fields, part: Fields): boolean {
  return Object.entries(part).every(([name, value]) => sameJson(whole[name], value));
}
