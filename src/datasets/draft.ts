import { asFields, type Fields, sameJson } from '../lib/json.js';
import { ANSWER_GAPS, exportedRow, type Flag, isFromDataset, makeRow, type Row } from '../model/row.js';
import { ownAnswerKey } from './answer-key.js';
import { describeMissingLabel, LABEL_REQUIREMENTS } from './labels.js';
import { KEY_FIELDS } from './names.js';
import { readRow } from './row.js';

interface DraftOptions {
  readonly id: string;
  /** The only evaluator type that should score the row. */
  readonly dimension?: string | undefined;
  /** Whether to use what the run did as the row's answer key. */
  readonly reference?: boolean | undefined;
}

export interface Draft {
  readonly record: Fields;
  readonly isReference: boolean;
}

const DEFAULT_DIMENSION = 'task_completion';
const GAPS: readonly Flag[] = ['incomplete', 'truncated', ...ANSWER_GAPS, 'uncertain_output', 'missing_tool_calls'];
const EMPTY: Fields = exportedRow(makeRow({}));

/** Turns a row into a record for a person to label. The fields to read and fill in come before the evidence. */
export function draftOf(row: Row, { id, dimension = row.dimension ?? undefined, reference }: DraftOptions): Draft {
  const unfitReason = reference ? whyNotReference(row) : undefined;
  const isReference = Boolean(reference) && unfitReason === undefined;
  const { messages, steps }: Fields = isReference ? ownAnswerKey(row) : {};
  const own = { ...(messages ? { messages } : {}), ...(steps ? { steps } : {}), ...row.expected };

  const requirement = LABEL_REQUIREMENTS.get(dimension ?? DEFAULT_DIMENSION);
  const needsNoBlank = dimension === undefined && describeMissingLabel({ ...row, expected: own }) === undefined;
  const { expected: nested, ...blanks } = (needsNoBlank ? undefined : requirement?.blank) ?? {};
  const expected = { ...asFields(nested), ...own };
  const hints = [
    isReference && "This run's own trajectory is the reference: make sure that it went right.",
    unfitReason && `This run cannot be the reference, since ${unfitReason}.`,
    needsNoBlank ? !isReference && 'Make sure that the answer key is right.' : requirement?.hint,
  ];
  // A chat log has no retrieved documents, so its system prompt serves as the context.
  const instructions = isFromDataset(row) ? row.messages.findLast(({ role }) => role === 'system')?.content : undefined;
  const context = row.context.length > 0 || !instructions ? row.context : [instructions];

  const forReview = {
    id,
    dimension,
    input: row.input ?? undefined,
    output: row.output ?? undefined,
    ...Object.fromEntries(Object.entries(blanks).filter(([name]) => !((KEY_FIELDS.get(name) ?? name) in own))),
    ...(context.length > 0 && { context }),
    _review: hints.filter(Boolean).join(' '),
    tags: [...new Set([...row.tags, 'bootstrap', 'needs-review'])],
    ...(Object.keys(expected).length > 0 && { expected }),
  };
  return { record: withEvidence(forReview, row), isReference };
}

function whyNotReference(row: Row): string | undefined {
  if (row.error) return 'it failed';
  if (row.errors.some(({ recovered }) => !recovered) || row.tool_calls.some(({ error }) => error !== null))
    return 'a step of it failed';
  const gap = GAPS.find((flag) => row.flags.includes(flag));
  // A graph's steps are a usable trajectory even if its tool calls are unknown.
  return gap && !(gap === 'missing_tool_calls' && row.steps.length > 0) ? `it is flagged ${gap}` : undefined;
}

/** Adds the fields that the draft needs to score like the original run, except those that `readRow` derives. */
function withEvidence(draft: Fields, row: Row): Fields {
  const { id: _, expected: __, metadata: all, attributes, messages, inputs, outputs, ...rest } = exportedRow(row);
  const { _review, ...metadata } = all;
  // Empty `tool_calls` or `flags` mean "none", so they are kept. Other empty fields only mean "unknown".
  const isStated = (name: string) =>
    (name === 'tool_calls' && !row.flags.includes('missing_tool_calls')) || (name === 'flags' && row.trace_id !== null);
  const known = Object.entries({ ...rest, metadata, inputs, outputs, messages, attributes }).filter(
    ([name, value]) => !(name in draft) && (isStated(name) || !sameJson(value, EMPTY[name])),
  );
  const record = { ...draft, ...Object.fromEntries(known) };
  const whole = readRow(record);
  return ['messages', 'inputs', 'outputs', 'flags'].reduce<Fields>((kept, name) => {
    const { [name]: _, ...without } = kept;
    return sameJson(readRow(without), whole) ? without : kept;
  }, record);
}
