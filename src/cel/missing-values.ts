import type { ASTNode } from '@marcbachmann/cel-js';
import { dig } from '../lib/json.js';
import type { Declarations } from './expression.js';

type Path = readonly [variable: string, ...keys: (string | number)[]];

function pathOf(node: ASTNode): Path | undefined {
  if (node.op === 'id') return [node.args];
  if (node.op !== '.' && node.op !== '[]') return undefined;
  const [parent, member] = [pathOf(node.args[0]), node.args[1]];
  const key = typeof member === 'string' ? member : member.op === 'value' ? member.args : undefined;
  if (typeof key === 'bigint') return parent && [...parent, Number(key)];
  return parent && typeof key === 'string' ? [...parent, key] : undefined;
}

const accessor = (key: string | number) => (/^[a-z_]\w*$/i.test(String(key)) ? `.${key}` : `[${JSON.stringify(key)}]`);
const step = (value: unknown, key: string | number) => (value instanceof Map ? value.get(key) : dig(value, key));

/** Returns a function that lists the paths in an expression that a subject lacks, up to their first missing key. */
export function missingValueFinder<Subject>(nodes: readonly ASTNode[], { variables }: Declarations<Subject>) {
  const paths = nodes.flatMap((node) => {
    const [name = '', ...keys] = pathOf(node) ?? [];
    const variable = Object.hasOwn(variables, name) ? variables[name] : undefined;
    return variable ? { variable, keys, text: name + keys.map(accessor).join('') } : [];
  });
  return (subject: Subject): string[] => {
    const missing = paths.filter(({ variable, keys }) => {
      const parent = keys.slice(0, -1).reduce(step, variable.read(subject));
      const last = keys.at(-1);
      return last === undefined ? parent == null : parent != null && step(parent, last) == null;
    });
    return [...new Set(missing.map(({ text }) => text))];
  };
}
