import { type Flag, isFromDataset, isFromExperiment, type Row } from '../model/row.js';

// The one place that says what each flag puts in doubt. An evaluator only declares what it reads.

/** The fields that lack something when spans are missing. */
const FROM_SPANS = [
  'messages',
  'tool_calls',
  'steps',
  'context',
  'errors',
  'models',
  'llm_calls',
  'usage',
  'cost_usd',
] as const;
const QUESTION = ['input', 'inputs'] as const;
const ANSWER = ['output', 'outputs'] as const;

/** The fields of a row that a flag can put in doubt. */
export const EVIDENCE_FIELDS = [...QUESTION, ...ANSWER, ...FROM_SPANS] as const;
export type EvidenceField = (typeof EVIDENCE_FIELDS)[number];

/** What an evaluator's verdict on a row rests on. */
export interface Evidence {
  /** The fields that it reads. If this is unset, only missing spans keep it from passing a row. */
  readonly reads?: readonly EvidenceField[] | undefined;
  /** The flags that cannot make its pass wrong, or that it deals with itself. */
  readonly tolerates?: readonly Flag[] | undefined;
  /** Set if a failure on part of the evidence would not stand either. Such a row is skipped, and not evaluated. */
  readonly needsAll?: boolean;
}

interface Doubt {
  /** The missing spans could hold anything, the real answer included, so no check passes. */
  readonly lacksSpans?: true;
  readonly fields?: readonly EvidenceField[];
  /** These are in doubt only when they are empty, which then means "unknown" and not "none". */
  readonly emptyFields?: readonly EvidenceField[];
}

const LACKS_SPANS: Doubt = { lacksSpans: true, fields: FROM_SPANS };
const LACKS_CONTENT: Doubt = { fields: ['messages'], emptyFields: [...QUESTION, ...ANSWER, 'tool_calls', 'context'] };
const NO_DOUBT: Doubt = {};

const DOUBTS: Readonly<Record<Flag, Doubt>> = {
  max_age: LACKS_SPANS,
  span_limit: LACKS_SPANS,
  refused: LACKS_SPANS,
  damaged: LACKS_SPANS,
  missing_parent: LACKS_SPANS,
  spans_expired: LACKS_SPANS,
  revision_limit: LACKS_SPANS,
  incomplete: LACKS_SPANS,
  unreadable: LACKS_SPANS,
  // If no span covers the whole run, the row is `incomplete` as well.
  missing_root: NO_DOUBT,
  no_content: LACKS_CONTENT,
  unread_content: LACKS_CONTENT,
  missing_output: { fields: ['messages'], emptyFields: ANSWER },
  uncertain_output: { fields: ANSWER },
  // A limit that cut one value cuts plain text too, and that leaves no sign.
  truncated: { fields: [...QUESTION, ...ANSWER, 'messages', 'tool_calls', 'context'] },
  missing_tool_calls: { fields: ['tool_calls'] },
  missing_steps: { fields: ['steps'] },
  missing_usage: { fields: ['usage', 'cost_usd'] },
  unpriced_model: { fields: ['cost_usd'] },
  interrupted: NO_DOUBT,
  judge_call: NO_DOUBT,
  not_llm: NO_DOUBT,
};

/** An experiment sees the run end, and takes its question and answer from the agent itself and not from spans. */
const wasWatched = (row: Row) => row.kind !== 'session' && isFromExperiment(row);

const isEmpty = (value: unknown) => value === null || (Array.isArray(value) && value.length === 0);

function putsInDoubt(flag: Flag, field: EvidenceField, row: Row): boolean {
  const { fields, emptyFields } = DOUBTS[flag];
  if (!fields?.includes(field) && !(emptyFields?.includes(field) && isEmpty(row[field]))) return false;
  return flag !== 'truncated' || FROM_SPANS.some((each) => each === field) || !wasWatched(row);
}

/** Tolerating `incomplete` covers the flags that give its cause. */
function flagsThatCount({ flags }: Row, tolerates: readonly Flag[]): readonly Flag[] {
  const toleratesMissingSpans = tolerates.includes('incomplete');
  return flags.filter((flag) => !tolerates.includes(flag) && !(toleratesMissingSpans && DOUBTS[flag].lacksSpans));
}

/** Returns the reason that one of the fields may be incomplete, or undefined when they are whole. */
export function gapIn(row: Row, { reads = [], tolerates = [] }: Evidence): string | undefined {
  if (row.flags.length === 0) return undefined;
  const flags = flagsThatCount(row, tolerates);
  for (const field of reads) {
    const flag = flags.findLast((each) => putsInDoubt(each, field, row));
    if (flag) return `the row may not hold all of its ${field} (${flag})`;
  }
  return undefined;
}

/** Returns the reason that a check which rests on this evidence cannot pass the row, or undefined if it can. */
export function doubtAbout(row: Row, evidence: Evidence): string | undefined {
  const flag = flagsThatCount(row, evidence.tolerates ?? []).findLast((each) => DOUBTS[each].lacksSpans);
  if (!flag || (evidence.reads && wasWatched(row))) return gapIn(row, evidence);
  return `part of the ${row.kind === 'session' ? 'session is missing' : 'trace never arrived'} (${flag})`;
}

interface Expression {
  readonly source: string;
  readonly fields: readonly string[];
}

/** The evidence of a CEL expression. One that names a flag is taken to deal with that flag itself. */
export function evidenceOfExpression({ fields, source }: Expression): Evidence {
  const named: string[] = fields.includes('flags') ? (source.match(/(?<=["'])\w+(?=["'])/g) ?? []) : [];
  return {
    reads: EVIDENCE_FIELDS.filter((field) => fields.includes(field)),
    tolerates: named.filter((name): name is Flag => Object.hasOwn(DOUBTS, name)),
  };
}

/** Returns the reason that an expression's value may be wrong, because a field that it reads may be incomplete. */
export function gapInExpression(row: Row, expression: Expression): string | undefined {
  const { fields } = expression;
  if (row.llm_calls === 0 && fields.includes('llm_calls') && !fields.includes('flags') && isFromDataset(row))
    return 'the row does not say how many model calls it made';
  return row.flags.length === 0 ? undefined : gapIn(row, evidenceOfExpression(expression));
}
