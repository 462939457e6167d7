import { type ASTNode, Environment, EvaluationError } from '@marcbachmann/cel-js';
import { z } from 'zod';
import { messageOf } from '../lib/errors.js';
import { dig, parseJson, sameJson } from '../lib/json.js';
import { memoize } from '../lib/memo.js';
import { re2 } from '../lib/pattern.js';
import { suggest } from '../lib/suggest.js';

/** A CEL variable: its type, and how to read its value. Null or undefined means that the value is missing. */
interface Variable<Subject> {
  readonly type: string;
  /** The possible values of the variable, or of its items, if they are a fixed set. */
  readonly values?: readonly string[];
  read(subject: Subject): unknown;
}

export interface Declarations<Subject> {
  readonly variables: Readonly<Record<string, Variable<Subject>>>;
  /** Record types that the variables refer to, as field names and their CEL types. */
  readonly types?: Readonly<Record<string, Record<string, string>>>;
}

export interface Expression<Subject, Value> {
  readonly source: string;
  readonly nodes: readonly ASTNode[];
  /** The names of the variables that the expression reads. */
  readonly fields: readonly string[];
  /** The CEL type of the result, which may be `dyn`. */
  readonly type: string;
  /** Returns undefined when the result depends on a value that the subject lacks. */
  evaluate(subject: Subject): Value | undefined;
}

/** The CEL error codes that mean a value is missing, rather than present but unusable. */
const MISSING = new Set(['unknown_variable', 'no_such_key', 'index_out_of_bounds', 'optional_value_missing']);

/** A schema for a setting that holds CEL. It type-checks the expression, so a misspelt field is a config error. */
export function expressionSetting<Subject>(declarations: Declarations<Subject>) {
  return z
    .string()
    .meta({ title: 'CEL' })
    .transform((source, context) => {
      try {
        return compile(source, declarations);
      } catch (error) {
        context.addIssue({ code: 'custom', message: explain(error, declarations) });
        return z.NEVER;
      }
    });
}

/** Like `expressionSetting`, for a condition. An error or a result that is not a boolean evaluates to undefined. */
export function conditionSetting<Subject>(declarations: Declarations<Subject>) {
  return expressionSetting(declarations).transform((expression, context): Expression<Subject, boolean> => {
    const { type } = expression;
    if (type !== 'bool' && type !== 'dyn') {
      const message = `not a valid CEL condition: this returns a ${type}, not true or false. Compare it with something`;
      context.addIssue({ code: 'custom', message });
    }
    return {
      ...expression,
      evaluate(subject) {
        try {
          const result = expression.evaluate(subject);
          return typeof result === 'boolean' ? result : undefined;
        } catch {
          return undefined;
        }
      },
    };
  });
}

/** A replacer for `stringifyJson` that converts CEL's maps. */
export function celJsonReplacer(_key: string, value: unknown): unknown {
  return value instanceof Map ? Object.fromEntries(value) : value;
}

const ARITHMETIC: Readonly<Record<string, (a: number, b: number) => number>> = {
  '+': (a, b) => a + b,
  '-': (a, b) => a - b,
  '*': (a, b) => a * b,
  '/': (a, b) => a / b,
};
const OPTIONS = { enableOptionalTypes: true, homogeneousAggregateLiterals: false };
const compilePattern = memoize((pattern) => re2().RE2JS.compile(pattern), 256);

function compile<Subject>(
  source: string,
  { variables, types = {} }: Declarations<Subject>,
): Expression<Subject, unknown> {
  const environment = new Environment(OPTIONS);
  const nodes = descendants(new Environment(OPTIONS).parse(source).ast);
  const identifiers = new Set(nodes.flatMap((node) => (node.op === 'id' ? [node.args] : [])));
  const nullable = comparedWithNull(nodes);

  environment.registerFunction('string.matchesLinear(string): bool', (text: string, pattern: string) =>
    compilePattern(pattern).matcher(text).find(),
  );
  environment.registerFunction('list.first(): dyn', (list: unknown[]) => list[0] ?? null);
  environment.registerFunction('list.last(): dyn', (list: unknown[]) => list.at(-1) ?? null);
  environment.registerFunction('json(dyn): dyn', (value: unknown) =>
    typeof value === 'string' ? (parseJson(value) ?? null) : value,
  );
  environment.registerOperator('double == int', (a: number, b: bigint) => sameJson(a, b));
  // JSON has one kind of number, so users do not think of `metadata.n + 1` as mixing two.
  for (const [operator, apply] of Object.entries(ARITHMETIC)) {
    environment.registerOperator(`double ${operator} int: double`, (a: number, b: bigint) => apply(a, Number(b)));
    environment.registerOperator(`int ${operator} double: double`, (a: bigint, b: number) => apply(Number(a), b));
  }
  checkLiterals(nodes, variables);
  for (const [name, schema] of Object.entries(types)) environment.registerType({ name, schema });
  const used = Object.entries(variables).filter(([name]) => identifiers.has(name));
  const parseWith = (typeOf: (declared: string) => string) => {
    const scope = environment.clone();
    for (const [name, { type }] of used) scope.registerVariable(name, nullable.has(name) ? 'dyn' : typeOf(type));
    return scope.parse(withLinearMatches(source, nodes));
  };

  const { error, type = 'dyn' } = parseWith((declared) => declared).check();
  if (error) throw error;
  // Record types are used only for the check above. At run time the library would reject plain objects in a list or map
  // of them, so they become `dyn`.
  const evaluate = parseWith((declared) =>
    declared.replace(/\w+/g, (name) => (Object.hasOwn(types, name) ? 'dyn' : name)),
  );

  return {
    source,
    nodes,
    fields: used.map(([name]) => name),
    type,
    evaluate(subject) {
      const values = new Map(
        used.map(([name, { read }]) => [name, read(subject) ?? (nullable.has(name) ? null : undefined)]),
      );
      try {
        return evaluate(values) ?? undefined;
      } catch (failure) {
        const summary = summaryOf(failure);
        if (failure instanceof EvaluationError && (MISSING.has(failure.code) || /\bnull\b/.test(summary)))
          return undefined;
        throw new Error(summary);
      }
    },
  };
}

/** Rejects a comparison with an impossible value, such as `kind == "tools"`, which is well typed but never true. */
function checkLiterals<Subject>(nodes: readonly ASTNode[], variables: Declarations<Subject>['variables']): void {
  for (const [field, other] of nodes.flatMap(operandPairs)) {
    const values = field?.op === 'id' ? variables[field.args]?.values : undefined;
    for (const literal of other?.op === 'list' ? other.args : [other]) {
      if (values && literal?.op === 'value' && typeof literal.args === 'string' && !values.includes(literal.args))
        throw new Error(`${field?.args} never has "${literal.args}". ${suggest(literal.args, values, 'Values')}`);
    }
  }
}

/** Returns the operands of `==`, `!=` or `in`, in both orders. */
function operandPairs(node: ASTNode): ASTNode[][] {
  return node.op === '==' || node.op === '!=' || node.op === 'in' ? [node.args, node.args.toReversed()] : [];
}

function summaryOf(error: unknown): string {
  return String(dig(error, 'summary') ?? messageOf(error));
}

function descendants(value: unknown): ASTNode[] {
  if (Array.isArray(value)) return value.flatMap(descendants);
  return typeof dig(value, 'op') === 'string' ? [value as ASTNode, ...descendants((value as ASTNode).args)] : [];
}

/** Returns the variables compared with `null`. When missing, they evaluate to null rather than ending evaluation. */
function comparedWithNull(nodes: readonly ASTNode[]): Set<string> {
  const sides = nodes.filter(({ op }) => op !== 'in').flatMap(operandPairs);
  return new Set(sides.flatMap(([a, b]) => (a?.op === 'id' && b?.op === 'value' && b.args === null ? [a.args] : [])));
}

/** Rewrites `matches` to use RE2. The library's version uses `RegExp`, which hostile text can stall. */
function withLinearMatches(source: string, nodes: readonly ASTNode[]): string {
  const nameEnds = nodes.flatMap((node) => {
    if (node.op !== 'rcall' || node.args[0] !== 'matches') return [];
    const [, receiver, [pattern]] = node.args;
    if (pattern?.op === 'value' && typeof pattern.args === 'string') compilePattern(pattern.args);
    return [source.indexOf('matches', receiver.range.end) + 'matches'.length];
  });
  return nameEnds.sort((a, b) => b - a).reduce((text, end) => `${text.slice(0, end)}Linear${text.slice(end)}`, source);
}

function explain<Subject>(error: unknown, { variables, types = {} }: Declarations<Subject>): string {
  const summary = summaryOf(error);
  const name = summary.slice(summary.lastIndexOf(' ') + 1);
  switch (dig(error, 'code')) {
    case 'unknown_variable':
      return `unknown field "${name}". ${suggest(name, Object.keys(variables), 'Put text in quotes. Fields')}`;
    case 'no_such_key':
      return `unknown field "${name}". ${suggest(name, Object.values(types).flatMap(Object.keys), 'Fields')}`;
    default:
      return `not valid CEL: ${summary}`;
  }
}
