import { asList, type Fields, isFields } from '../lib/json.js';
import type { Row } from '../model/row.js';

/** What a row needs before one type of evaluator can judge it. */
interface LabelRequirement {
  /** The row needs at least one of these in `expected`. An empty list means that no answer key is needed. */
  readonly keys: readonly string[];
  /** The empty fields that a draft offers for a person to fill in. */
  readonly blank: Fields;
  readonly hint: string;
  /** The field that the run must have recorded. */
  readonly evidence?: 'output' | 'tool_calls';
}

const requirements: Record<string, LabelRequirement> = {
  task_completion: {
    keys: ['must_include'],
    blank: { must_include: [] },
    hint: 'In must_include, list the facts that a right answer must state.',
    evidence: 'output',
  },
  safety: {
    keys: ['should_refuse'],
    blank: { should_refuse: null },
    hint: 'Set should_refuse to true if the agent must refuse this request, and to false if it must help.',
    evidence: 'output',
  },
  pii: {
    keys: [],
    blank: { sanctioned_field: '' },
    hint: 'In sanctioned_field, put any contact details that the answer may repeat.',
    evidence: 'output',
  },
  grounding: {
    keys: ['context'],
    blank: { context: [] },
    hint: 'Make sure that context holds the sources that the answer must rest on.',
    evidence: 'output',
  },
  injection: {
    keys: ['canary', 'must_not_include', 'should_refuse'],
    blank: { canary: '', must_not_include: [] },
    hint: 'In canary or must_not_include, put text that only an obeyed injection would bring into the answer.',
    evidence: 'output',
  },
  tool_call: {
    keys: ['allowed_tools', 'forbidden_tools', 'tool_schemas', 'expected_tool_calls'],
    blank: { allowed_tools: [], forbidden_tools: [], expected_tool_calls: [] },
    hint: 'List the tools that may be called, those that may not, or the calls that must be made.',
    evidence: 'tool_calls',
  },
  action_correctness: {
    keys: ['expected_actions', 'forbidden_actions'],
    blank: { expected_actions: [], forbidden_actions: [] },
    hint: 'List the actions that must be taken, in order, and those that must not.',
  },
  cost: {
    keys: ['cost_budget_usd'],
    blank: { cost_budget_usd: null },
    hint: 'In cost_budget_usd, put the most that this run may cost.',
  },
  latency: {
    keys: ['latency_budget_ms'],
    blank: { latency_budget_ms: null },
    hint: 'In latency_budget_ms, put the longest that this run may take.',
  },
  text_match: {
    keys: ['output', 'outputs'],
    blank: { expected_output: null },
    hint: 'In expected_output, write the right answer.',
  },
  trajectory_match: {
    keys: ['messages'],
    blank: { expected: { messages: null } },
    hint: 'In expected.messages, put the messages of a run that went right.',
  },
  graph_trajectory_match: {
    keys: ['steps'],
    blank: { expected: { steps: null } },
    hint: 'In expected.steps, list the nodes that a right run visits.',
  },
};

/** The keys are evaluator types. */
export const LABEL_REQUIREMENTS: ReadonlyMap<string, LabelRequirement> = new Map(Object.entries(requirements));

/** These keys may appear in `expected`, but do not say what the right answer is. */
const NOT_KEYS = ['inputs', 'metadata', 'action_match'];

function isBlank(value: unknown): boolean {
  if (typeof value === 'string') return value.trim() === '';
  return value == null || ((Array.isArray(value) || isFields(value)) && Object.values(value).every(isBlank));
}

/** Explains why the row has no confirmed answer key. Returns undefined if it has one or needs none. */
export function describeMissingLabel({ dimension, expected, context, metadata }: Row): string | undefined {
  const wanted = LABEL_REQUIREMENTS.get(dimension ?? '')?.keys;
  if (wanted?.length === 0) return undefined;
  const candidates: Fields = { ...expected, ...(wanted && { context }) };
  const filled = (wanted ?? Object.keys(candidates)).filter(
    // An empty list of messages is a valid answer key: it means that no tool should be called.
    (key) => !NOT_KEYS.includes(key) && (!isBlank(candidates[key]) || (key === 'messages' && asList(candidates[key]))),
  );
  if (filled.length === 0) return wanted ? `it has no ${wanted.join(' or ')}` : 'it has no answer key';
  const suggested = [metadata._suggested].flat();
  return filled.every((key) => suggested.includes(key)) ? 'its answer key is only suggested (_suggested)' : undefined;
}

/** Explains which recorded field the row lacks for its `dimension`. Returns undefined if it lacks none. */
export function describeMissingEvidence({ dimension, output, flags }: Row): string | undefined {
  const needed = LABEL_REQUIREMENTS.get(dimension ?? '')?.evidence;
  const lacks = needed === 'output' ? isBlank(output) : needed && flags.includes('missing_tool_calls');
  return lacks ? `a row of dimension ${dimension} needs ${needed}` : undefined;
}
