import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  type Node,
  parseDocument,
  type Scalar,
  visit,
} from 'yaml';
import { messageOf } from '../lib/errors.js';
import { restoreLongIntegers } from '../lib/exact-yaml.js';
import { substitute } from './substitute.js';

export type Path = readonly (string | number)[];

export interface Finding {
  readonly severity: 'error' | 'warning';
  readonly file: string;
  readonly line: number;
  readonly column: number;
  /** Such as `processors.cost.max_usd`. Empty for the file as a whole. */
  readonly path: string;
  readonly message: string;
}

export function formatFinding({ severity, file, line, column, path, message }: Finding): string {
  return `${file}:${line}:${column} ${severity === 'warning' ? 'warning: ' : ''}${path ? `${path}: ` : ''}${message}`;
}

/** Replaces the parser's messages that give no fix, or that quote the file, which may hold a secret. */
const SYNTAX_ADVICE: Readonly<Record<string, string>> = {
  DUPLICATE_KEY: 'this key is already used. To have two components of one type, name them: type/first, type/second',
  TAB_AS_INDENT: 'a tab is used for indentation. Use spaces',
  MULTIPLE_DOCS: 'the file holds more than one YAML document. Remove the "---" between them',
  BLOCK_AS_IMPLICIT_KEY: 'a key is out of line, or a value that holds ": " needs quotes around it',
  BAD_DQ_ESCAPE: 'a backslash inside double quotes starts an escape. Use single quotes',
  BAD_SCALAR_START: 'a value that starts with this character needs quotes around it',
  TAG_RESOLVE_FAILED: 'a value that starts with "!" needs quotes around it',
  UNEXPECTED_TOKEN:
    'unexpected text. Check the indentation, and put quotes around the whole of a value that holds punctuation',
};

/** White space and comments. */
const BLANKS = /^(?:\s|#.*)*/;

/** A parsed config file with environment variables substituted. It collects errors and warnings by position. */
export class ConfigSource {
  readonly #findings: Finding[] = [];
  readonly #ignored: string[] = [];
  /** Undefined when the YAML could not be parsed. */
  readonly value: unknown;
  readonly #file: string;
  readonly #lines = new LineCounter();
  readonly #document: Document;
  readonly #fromEnvironment = new Set<Node>();
  /** Values whose substitution or quoting already has an error. Further errors about them would only be noise. */
  readonly #invalid = new Set<Node>();

  constructor(file: string, saved: string, environment: NodeJS.ProcessEnv) {
    // A lone carriage return ends a line in YAML, but not for this parser.
    const text = saved.replace(/\r(?!\n)/g, '\n');
    this.#file = file;
    this.#document = parseDocument(text, { lineCounter: this.#lines, prettyErrors: false, merge: true });
    const problems = [...this.#document.errors, ...this.#document.warnings.filter(({ code }) => code in SYNTAX_ADVICE)];
    const fence = problems.length > 0 ? text.search(/^```/m) : -1;
    if (fence >= 0) {
      this.#add('error', fence, [], 'this is a Markdown fence. Remove the lines that start with ```');
      return;
    }
    const linesReported = new Set<number>();
    for (const { code, message, pos } of problems) {
      // After a key with no value, the parser places the next key at the end of that line.
      const at = pos[0] + (code === 'DUPLICATE_KEY' ? (BLANKS.exec(text.slice(pos[0]))?.[0].length ?? 0) : 0);
      const { line } = this.#lines.linePos(at);
      if (linesReported.has(line)) continue;
      linesReported.add(line);
      const bareReference = /[{[].*[^"']\$\{/.test(text.split('\n')[line - 1] ?? '');
      const advice = bareReference ? 'inside { } or [ ], put quotes around "${env:NAME}"' : SYNTAX_ADVICE[code];
      this.#add('error', at, [], advice ?? `invalid YAML: ${message.replace(/: .*/s, '')}`);
    }
    if (problems.some(({ code }) => code !== 'DUPLICATE_KEY')) return;

    restoreLongIntegers(this.#document);
    this.#substituteVariables(environment);
    try {
      this.value = this.#document.toJS() ?? null;
    } catch (error) {
      const reason = messageOf(error).replace(/: .*/s, '');
      this.#add('error', 0, [], `invalid YAML: ${reason}. A value that starts with "*" needs quotes`);
    }
  }

  /** In the file's order. */
  get findings(): Finding[] {
    return this.#findings
      .filter(({ path }) => !this.#ignored.some((prefix) => `${path}.`.startsWith(prefix)))
      .sort((a, b) => a.line - b.line || a.column - b.column);
  }

  /** Reports an error at the value, or at its key when the value is a block or is absent. */
  error(path: Path, message: string): void {
    const { key, value } = this.#find(path);
    if (value && this.#invalid.has(value)) return;
    this.#add('error', offsetOf(isScalar(value) && value.source !== '' ? value : (key ?? value)), path, message);
  }

  /** Returns `file:line:column` of the value at `path`, for an error that happens after the config is loaded. */
  locate(path: Path): string {
    const { line, col } = this.#lines.linePos(offsetOf(this.#find(path).value));
    return `${this.#file}:${line}:${col}`;
  }

  /** Reports an error at the key `name` inside `path`. */
  keyError(path: Path, name: string, message: string): void {
    this.#add('error', offsetOf(this.#find([...path, name]).key), path, message);
  }

  warning(path: Path, message: string): void {
    this.#add('warning', offsetOf(this.#find(path).key), path, message);
  }

  /** Hides every finding under the path, whether it was reported earlier or is reported later. */
  ignore(path: Path): void {
    this.#ignored.push(`${path.join('.')}.`);
  }

  /** Returns a scalar as text, before YAML gave it a type, and whether the environment supplied any of it. */
  scalarAt(path: Path): { text: string; fromEnvironment: boolean } | undefined {
    const { value } = this.#find(path);
    if (!isScalar(value) || value.value === null) return undefined;
    const text = typeof value.value === 'string' ? value.value : (value.source ?? String(value.value));
    return { text, fromEnvironment: this.#fromEnvironment.has(value) };
  }

  /** Substitutes after parsing, so that no value from the environment can change the file's structure or its own type. */
  #substituteVariables(environment: NodeJS.ProcessEnv): void {
    visit(this.#document, {
      Scalar: (role, node: Scalar, ancestors) => {
        if (role === 'key' || typeof node.value !== 'string') return;
        const { text, problems, substituted } = substitute(node.value, environment);
        if (node.type === 'PLAIN' && /^[‘’“”„]/.test(node.value))
          problems.push('these are typographic quotes. Use straight ones');
        node.value = text;
        if (substituted) this.#fromEnvironment.add(node);
        if (problems.length > 0) this.#invalid.add(node);
        const path = ancestors.flatMap((each) => ('key' in each && isScalar(each.key) ? [String(each.key.value)] : []));
        for (const problem of problems) this.#add('error', offsetOf(node), path, problem);
      },
    });
  }

  /** Returns the last key found along the path, and the value at its end if the whole path exists. */
  #find(path: Path): { key?: Node | undefined; value?: Node | undefined } {
    let key: Node | undefined;
    let value: unknown = this.#document.contents;
    for (const step of path) {
      const pair = isMap(value)
        ? value.items.findLast((item) => isScalar(item.key) && String(item.key.value) === String(step))
        : undefined;
      if (isNode(pair?.key)) key = pair.key;
      // One scalar may stand for a list, so an index into a scalar stays on the scalar.
      if (isSeq(value)) value = value.items[Number(step)];
      else if (typeof step !== 'number' || !isScalar(value)) value = pair?.value;
      if (isAlias(value)) value = value.resolve(this.#document);
    }
    return { key, value: isNode(value) ? value : undefined };
  }

  #add(severity: Finding['severity'], offset: number, path: Path, message: string): void {
    const { line, col: column } = this.#lines.linePos(offset);
    this.#findings.push({
      severity,
      file: this.#file,
      line: Math.max(line, 1),
      column: Math.max(column, 1),
      path: path.join('.'),
      message,
    });
  }
}

function offsetOf(node: Node | undefined): number {
  return node?.range?.[0] ?? 0;
}
