import { ownAnswerKey, readExpected } from '../datasets/answer-key.js';
import { unwrapSingle } from '../datasets/formats/platform-example.js';
import { type Fields, isFields, sameJson } from '../lib/json.js';
import { isFromDataset, type Row } from '../model/row.js';
import { stableId } from '../model/score.js';

/** One case in a platform's dataset. A lone text is `{input: text}` or `{output: text}`. */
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

/** The run that an example was made of, in the platform's own fields. */
export type Source = Fields;

export interface RemoteDataset {
  readonly id: string;
  /** As they were at `pin`, if one is given. */
  examples(pin?: string): AsyncIterable<StoredExample>;
  /** Safe to repeat. */
  add(example: StoredExample, source?: Source): Promise<unknown>;
  update(example: StoredExample): Promise<unknown>;
}

/** What evalcol needs of a platform's datasets. */
export interface DatasetHost {
  readonly name: string;
  find(name: string): Promise<RemoteDataset | undefined>;
  create(name: string): Promise<RemoteDataset>;
}

/** Langfuse's item ids are unique in a whole project, and LangSmith's in a workspace. This must never change. */
export function exampleId(datasetId: string, key: string): string {
  return stableId(`example\n${datasetId}\n${key}`);
}

/** `wentRight` is for a row whose own answer can stand as the key when it has none. A failure's never can. */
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

/** The last question alone would not be the same case, if more came before it. A trace's system prompt is the agent's own. */
export function inputsOf(row: Row): Fields {
  const { inputs, messages } = row;
  const history = messages.slice(0, messages.findLastIndex(({ role }) => role === 'user') + 1);
  const hasHistory = isFromDataset(row) ? history.length > 1 : history.some(({ role }) => role === 'assistant');
  return hasHistory && (!inputs || unwrapSingle(inputs, 'input') !== inputs)
    ? { ...inputs, messages: history }
    : (inputs ?? {});
}

/** A row's key gives one answer under two names, which a person editing it would have to keep alike. */
function withoutDuplicateAnswer({ outputs, ...rest }: Fields): Fields | null {
  const isDuplicate = outputs == null || (isFields(outputs) && includes(rest, outputs));
  const key = isDuplicate ? rest : { ...rest, outputs };
  // An answer in the user's own fields is stored as it is, where the platform's evaluators look for it.
  const isAnswerAlone =
    isFields(outputs) &&
    Object.keys(rest).every((name) => name === 'output' && Object.values(outputs).includes(rest.output));
  if (isAnswerAlone && sameJson(readExpected(outputs)?.outputs, outputs)) return outputs;
  return Object.keys(key).length > 0 ? key : null;
}

export function includes(whole: Fields, part: Fields): boolean {
  return Object.entries(part).every(([name, value]) => sameJson(whole[name], value));
}
