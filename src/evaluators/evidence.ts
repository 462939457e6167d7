import type { z } from 'zod';
import { textOf } from '../datasets/row.js';
import { type Fields, isCutJson, toText } from '../lib/json.js';
import { ANSWER_GAPS, flagAmong, isFromExperiment, type Row } from '../model/row.js';
import { type EvidenceField, gapIn } from './gaps.js';

// Reads what several evaluators need from a row: its answers, its answer key (`expected`), and any gaps in its data.

/** Returns `config` with any of `keys` overridden by the row's `expected`. Null, '' and [] override nothing. */
export function withAnswerKey<Keys extends z.ZodObject, Config extends z.output<Keys>>(
  config: Config,
  keys: Keys,
  expected: Fields | null,
): Config {
  if (!expected) return config;
  const given = Object.entries(expected).filter(
    ([key, value]) =>
      Object.hasOwn(keys.shape, key) && value !== null && value !== '' && !(Array.isArray(value) && value.length === 0),
  );
  const { data, error } = keys.safeParse(Object.fromEntries(given));
  if (error) throw invalidAnswerKey(error.issues[0]?.path.join('.'), error.issues[0]?.message);
  return { ...config, ...Object.fromEntries(given.map(([key]) => [key, data[key]])) };
}

/** Parses one field of the row's answer key. Returns undefined when the field is absent. */
export function readAnswerKey<Value>(
  { expected }: Row,
  key: string,
  read: (value: unknown) => Value,
): Value | undefined {
  try {
    return expected?.[key] == null ? undefined : read(expected[key]);
  } catch (error) {
    throw invalidAnswerKey(key, (error as Error).message);
  }
}

const invalidAnswerKey = (path = '', problem = '') =>
  new Error(`the row's answer key is invalid at ${path}: ${problem}`);

/** Returns the reason that the row may be missing tool calls, or undefined when it has them all. */
export function callGap(row: Row): string | undefined {
  return gapIn(row, { reads: ['tool_calls'] });
}

/** Returns the reason that the row lacks some of its messages, or undefined when it has them all. */
export function messageGap(row: Row): string | undefined {
  const flag = flagAmong(row, ANSWER_GAPS);
  return flag && `the messages were not recorded (${flag})`;
}

/** Returns the reason that `output` may not be the agent's answer, or undefined when there is no such doubt. */
export function answerDoubt({ flags }: Row): string | undefined {
  return flags.includes('uncertain_output') ? 'the output may not be the whole answer (uncertain_output)' : undefined;
}

/** Returns the reason that text may be missing from the row's answers, or undefined when they are whole. */
export function answerGap(row: Row, answers: readonly string[]): string | undefined {
  return answers.some(isCutJson) ? 'the answer was cut off, so the rest of it cannot be checked' : answerDoubt(row);
}

/** Returns what the agent told the user: the output, or for a session the answer of every turn. */
export function answersOf(row: Row): string[] {
  const { output } = row;
  // A trace's messages are built lazily, and reading them here would double the cost of a quick evaluator.
  if (row.kind !== 'session') return output ? [output] : [];
  const turns = row.messages.slice(row.turn_start);
  const said = turns.flatMap(({ role, content }) => (role === 'assistant' && content ? [content] : []));
  return output && said.at(-1) !== output ? [...said, output] : said;
}

/** The fields that `answersOf` reads. */
export function answerFields({ kind }: Row): EvidenceField[] {
  return kind === 'session' ? ['output', 'messages'] : ['output'];
}

/** For a judge that is shown any tool calls there are. Only a traced run is expected to have recorded them. */
export function shownCallFields(row: Row): EvidenceField[] {
  return row.span_id !== null && row.llm_calls > 0 && !isFromExperiment(row) ? ['tool_calls'] : [];
}

/** Normalizes text, so that matching ignores letter case and the way that accents are composed. */
export function foldCase(text: string): string {
  return text.normalize('NFC').toLowerCase();
}

export function expectedAnswer({ expected }: Row): string | undefined {
  if (expected?.output != null) return toText(expected.output);
  return expected?.outputs == null ? undefined : textOf('output', expected.outputs);
}
