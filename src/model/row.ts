import { hash } from 'node:crypto';
import type { Fields } from '../lib/json.js';
import type { Span } from './span.js';

/** What a span did, whatever its producer calls it. `other` is a span with no GenAI meaning, such as an HTTP call. */
export const SPAN_ROLES = ['llm', 'embedding', 'tool', 'retriever', 'guardrail', 'agent', 'chain', 'other'] as const;
export type SpanRole = (typeof SPAN_ROLES)[number];

/** Flags say what is missing from a row, or special about it. `docs/rows.md` defines each. */
export const FLAGS = [
  'max_age',
  'span_limit',
  'refused',
  'damaged',
  'missing_parent',
  'spans_expired',
  'revision_limit',
  'missing_root',
  'incomplete',
  'no_content',
  'unread_content',
  'missing_output',
  'uncertain_output',
  'truncated',
  'missing_tool_calls',
  'missing_steps',
  'missing_usage',
  'unpriced_model',
  'interrupted',
  'unreadable',
  'judge_call',
  'not_llm',
] as const;
export type Flag = (typeof FLAGS)[number];

/** The flags under which a row's cost is only a lower bound. */
export const COST_GAPS: readonly Flag[] = ['missing_usage', 'unpriced_model', 'incomplete'];

/** The flags under which a row's messages were not recorded, or could not be read. */
export const CONTENT_GAPS: readonly Flag[] = ['no_content', 'unread_content'];

/** The flags under which a null `output` means that the answer is unknown, and not that there was none. */
export const ANSWER_GAPS: readonly Flag[] = [...CONTENT_GAPS, 'missing_output'];

/** Returns the first of `flags` that the row has. */
export function flagAmong(row: Pick<Row, 'flags'>, flags: readonly Flag[]): Flag | undefined {
  return row.flags.length === 0 ? undefined : flags.find((flag) => row.flags.includes(flag));
}

export interface ChatMessage {
  readonly role: 'system' | 'user' | 'assistant' | 'tool';
  readonly content: string | null;
  readonly tool_calls?: readonly {
    readonly id: string | null;
    readonly type: 'function';
    readonly function: { readonly name: string; readonly arguments: string };
  }[];
  readonly tool_call_id?: string | null;
  /** Set on a tool's result that the provider's message format marks as a failure. */
  readonly is_error?: true;
}

export interface ToolCall {
  readonly id: string | null;
  readonly name: string;
  /** The parsed arguments. They are the raw text when it is not JSON, and null when it was not recorded. */
  readonly arguments: unknown;
  readonly result: unknown;
  readonly error: string | null;
}

export interface Usage {
  /** Includes cache reads and writes. */
  readonly input_tokens: number | null;
  /** Includes reasoning. */
  readonly output_tokens: number | null;
  readonly cache_read_tokens: number;
  readonly cache_write_tokens: number;
  readonly reasoning_tokens: number;
}

export interface SpanError {
  readonly span_id: string;
  readonly name: string;
  readonly kind: SpanRole;
  readonly message: string;
  /** True for a failed model call, or a step around one, if a later model call succeeded. */
  readonly recovered: boolean;
}

/** One run of an agent, one span of it, or a session of runs. Null means unknown. `docs/rows.md` defines each field. */
export interface Row {
  readonly id: string;
  readonly trace_id: string | null;
  readonly span_id: string | null;
  readonly name: string | null;
  readonly kind: SpanRole | 'session' | null;
  readonly session_id: string | null;
  readonly user_id: string | null;
  readonly service: string | null;
  readonly environment: string | null;
  readonly case_id: string | null;
  readonly start_time: string | null;
  readonly latency_ms: number | null;
  readonly error: boolean;
  readonly errors: readonly SpanError[];
  readonly input: string | null;
  readonly output: string | null;
  readonly inputs: Fields | null;
  readonly outputs: Fields | null;
  readonly messages: readonly ChatMessage[];
  readonly turn_start: number;
  readonly tool_calls: readonly ToolCall[];
  /** The calls that an earlier trace asked for before it paused, and that ran in this one. */
  readonly resumed_tool_calls: readonly ToolCall[];
  readonly steps: readonly (readonly string[])[];
  readonly context: readonly string[];
  readonly models: readonly string[];
  readonly llm_calls: number;
  readonly usage: Usage | null;
  readonly cost_usd: number | null;
  readonly flags: readonly Flag[];
  readonly attributes: Fields;
  readonly metadata: Fields;
  readonly tags: readonly string[];
  /** The answer key, if the row brings one. */
  readonly expected: Fields | null;
  readonly state_diff: Fields | null;
  /** In a dataset: the one type of evaluator that may score the row. */
  readonly dimension: string | null;
  /** The spans that the row was made from. `exportedRow` leaves them out. */
  readonly spans: readonly Span[];
}

const EMPTY: Omit<Row, 'id'> = {
  trace_id: null,
  span_id: null,
  name: null,
  kind: null,
  session_id: null,
  user_id: null,
  service: null,
  environment: null,
  case_id: null,
  start_time: null,
  latency_ms: null,
  error: false,
  errors: [],
  input: null,
  output: null,
  inputs: null,
  outputs: null,
  messages: [],
  turn_start: 0,
  tool_calls: [],
  resumed_tool_calls: [],
  steps: [],
  context: [],
  models: [],
  llm_calls: 0,
  usage: null,
  cost_usd: null,
  flags: [],
  attributes: {},
  metadata: {},
  tags: [],
  expected: null,
  state_diff: null,
  dimension: null,
  spans: [],
};

/** A row with the given fields, and the rest unknown. */
export function makeRow(fields: Partial<Row>): Row {
  return { id: '', ...EMPTY, ...fields };
}

export function exportedRow({ spans: _, ...fields }: Row): Omit<Row, 'spans'> {
  return fields;
}

/**
 * Returns the row as checks see it. A call that ran after a pause counts as a call of this turn too, since only this
 * trace has its result, and the turn begins at the message that asked for it.
 */
export function withResumedCalls(row: Row): Row {
  const { resumed_tool_calls: resumed } = row;
  if (resumed.length === 0 || row.tool_calls[0] === resumed[0]) return row;
  const asked = row.messages
    .slice(0, row.turn_start)
    .findLastIndex(({ tool_calls = [] }) => tool_calls.some((call) => call.function.name === resumed[0]?.name));
  return { ...row, tool_calls: [...resumed, ...row.tool_calls], turn_start: asked < 0 ? row.turn_start : asked };
}

/** Whether the row was written as data, and not made from spans. */
export function isFromDataset({ trace_id, kind }: Row): boolean {
  return trace_id === null && kind !== 'session';
}

/** Hashes a row id to a number in [0, 1). A row is sampled if that is below the rate, so a larger sample includes a smaller. */
export function samplePoint(rowId: string): number {
  return Number.parseInt(hash('sha1', rowId).slice(0, 12), 16) / 2 ** 48;
}

/** Whether an experiment produced the row, so that its `outputs` are exactly what the agent returned. */
export function isFromExperiment({ metadata }: Row): boolean {
  return 'example_id' in metadata && 'repetition' in metadata;
}
