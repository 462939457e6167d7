import type { ASTNode } from '@marcbachmann/cel-js';
import type { z } from 'zod';
import { FLAGS, type Row, SPAN_ROLES, samplePoint, type Usage, withResumedCalls } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { Score } from '../model/score.js';
import { conditionSetting, type Declarations, type Expression, expressionSetting } from './expression.js';
import { missingValueFinder } from './missing-values.js';

type Subject = Pick<Run, 'row' | 'scores'>;

/** Declares variables of one type that are the row's fields of the same names. */
function fields(type: string, ...names: readonly (keyof Row)[]) {
  return Object.fromEntries(names.map((name) => [name, { type, read: ({ row }: Subject) => row[name] }]));
}

function usageCounts(usage: Usage | null) {
  if (!usage) return null;
  const known = Object.entries(usage).filter(([, tokens]) => tokens !== null);
  return Object.fromEntries(known.map(([name, tokens]) => [name, BigInt(tokens)]));
}

/** Maps each evaluator to its score for the row's span or trace. The score named after the evaluator is preferred. */
function scoresByEvaluator({ row, scores }: Subject) {
  const found = new Map<string, Pick<Score, 'status' | 'value' | 'passed' | 'comment'>>();
  for (const { name, evaluator = name, span_id, status, value, passed, comment } of scores) {
    if (span_id !== null && span_id !== row.span_id) continue;
    if (evaluator === name || !found.has(evaluator)) found.set(evaluator, { status, value, passed, comment });
  }
  return found;
}

const declarations: Declarations<Subject> = {
  types: {
    Usage: {
      input_tokens: 'int',
      output_tokens: 'int',
      cache_read_tokens: 'int',
      cache_write_tokens: 'int',
      reasoning_tokens: 'int',
    },
    ToolCall: { id: 'dyn', name: 'string', arguments: 'dyn', result: 'dyn', error: 'dyn' },
    Message: { role: 'string', content: 'dyn', tool_calls: 'dyn', tool_call_id: 'dyn', is_error: 'dyn' },
    Score: { status: 'string', value: 'dyn', passed: 'dyn', comment: 'dyn' },
    SpanError: { span_id: 'string', name: 'string', kind: 'string', message: 'string', recovered: 'bool' },
  },
  variables: {
    ...fields('string', 'id', 'trace_id', 'span_id', 'name', 'session_id', 'user_id', 'service'),
    ...fields('string', 'environment', 'case_id', 'start_time', 'input', 'output', 'dimension'),
    ...fields('map<string, dyn>', 'attributes', 'metadata', 'inputs', 'outputs', 'expected', 'state_diff'),
    ...fields('list<string>', 'context', 'models', 'tags'),
    kind: { type: 'string', values: [...SPAN_ROLES, 'session'], read: ({ row }) => row.kind },
    flags: { type: 'list<string>', values: FLAGS, read: ({ row }) => row.flags },
    ...fields('double', 'latency_ms', 'cost_usd'),
    ...fields('bool', 'error'),
    ...fields('list<SpanError>', 'errors'),
    tool_calls: { type: 'list<ToolCall>', read: ({ row }) => withResumedCalls(row).tool_calls },
    ...fields('list<ToolCall>', 'resumed_tool_calls'),
    ...fields('list<Message>', 'messages'),
    ...fields('list<list<string>>', 'steps'),
    // Counts are `bigint`, because CEL treats a JavaScript number as a double and not as an int.
    llm_calls: { type: 'int', read: ({ row }) => BigInt(row.llm_calls) },
    turn_start: { type: 'int', read: ({ row }) => BigInt(withResumedCalls(row).turn_start) },
    usage: { type: 'Usage', read: ({ row }) => usageCounts(row.usage) },
    scores: { type: 'map<string, Score>', read: scoresByEvaluator },
    sample_point: { type: 'double', read: ({ row }) => samplePoint(row.id) },
  },
};

/** Lists the scores that an expression reads, so that it can wait for slow evaluators. Each must be named literally. */
function withScoreNames<Value>(expression: Expression<Subject, Value>, context: z.RefinementCtx) {
  const { nodes } = expression;
  const isScores = (node: ASTNode) => node.op === 'id' && node.args === 'scores';
  const textOf = (node: ASTNode) => (node.op === 'value' && typeof node.args === 'string' ? [node.args] : []);
  const scoreNames = nodes.flatMap((node) => {
    if (node.op === '.' || node.op === '.?') return isScores(node.args[0]) ? [node.args[1]] : [];
    if (node.op === '[]' || node.op === '[?]') return isScores(node.args[0]) ? textOf(node.args[1]) : [];
    return node.op === 'in' && isScores(node.args[1]) ? textOf(node.args[0]) : [];
  });
  if (scoreNames.length < nodes.filter(isScores).length)
    context.addIssue({
      code: 'custom',
      message: 'name each score, as in scores.pii.passed or scores["my check"].value',
    });
  return { ...expression, scoreNames: [...new Set(scoreNames)], lacks: missingValueFinder(nodes, declarations) };
}

/** A condition over a row and its earlier scores, such as an evaluator's `when`. */
export const rowCondition = conditionSetting(declarations).transform(withScoreNames);

/** Like `rowCondition`, for a result of any type. */
export const rowExpression = expressionSetting(declarations).transform(withScoreNames);
