import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Adapter, FormatDefinition } from '../component/format.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { asFields } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import type { FieldPaths } from './field-paths.js';
import { syntaxes } from './files/index.js';
import type { Syntax } from './files/syntax.js';
import { formats } from './formats/index.js';

/** How to read files, as given on the command line. */
export interface ReadOptions {
  /** A format's name, an adapter, or the path of an adapter module. If unset, each record's format is detected. */
  readonly format?: string | Adapter;
  /** The formats that plug-ins add. */
  readonly formats?: readonly FormatDefinition[] | undefined;
  readonly inputField?: string;
  readonly outputField?: string;
  readonly contextField?: string;
}

/** `ReadOptions` after validation, with the adapter loaded. */
export interface ResolvedReadOptions {
  /** If unset, each file's extension decides. */
  readonly syntax?: Syntax;
  readonly format?: string;
  readonly adapter?: Adapter;
  /** The plug-ins' formats that may be detected. */
  readonly formats?: readonly FormatDefinition[];
  readonly fields?: FieldPaths;
}

const ADAPTER_FILE = /\.[cm]?[jt]s$/;
export const FORMAT_NAMES = [...new Set([...formats, ...syntaxes].flatMap(({ names }) => names))];

export async function resolveReadOptions(options: ReadOptions): Promise<ResolvedReadOptions> {
  const { format = 'auto', formats: added = [] } = options;
  const { inputField: input, outputField: output, contextField: context } = options;
  const fields = { ...(input && { input }), ...(output && { output }), ...(context && { context }) };
  if (typeof format !== 'string') return { fields, adapter: format };
  if (ADAPTER_FILE.test(format)) return { fields, adapter: await loadAdapter(format) };

  const name = format.toLowerCase();
  const syntax = syntaxes.find(({ names }) => names.includes(name));
  if (syntax || name === 'auto') return { fields, syntax, formats: added };
  if (FORMAT_NAMES.includes(name)) return { fields, format: name };
  const adapter = added.find(({ type }) => type === name);
  if (adapter) return { fields, adapter };
  const known = [...FORMAT_NAMES, ...added.map(({ type }) => type)];
  throw new SetupError(
    `--format: "${format}" is neither a format nor the path of a .js or .ts adapter. ${suggest(name, known, 'Formats')}`,
  );
}

/** The module's default export is either an adapter or just its `read` function. */
async function loadAdapter(path: string): Promise<Adapter> {
  if (!existsSync(path)) throw new SetupError(`--format: there is no file ${path}`);
  const { createJiti } = await import('jiti');
  const exported = await createJiti(resolve(path), { fsCache: false })
    .import(resolve(path), { default: true })
    .catch((error) => {
      throw new SetupError(`--format: cannot load ${path}: ${messageOf(error).split('\nRequire stack')[0]}`);
    });
  const adapter = typeof exported === 'function' ? { read: exported } : asFields(exported);
  if (typeof adapter?.read !== 'function')
    throw new SetupError(`--format: the default export of ${path} must be a function, or an object with "read"`);
  return adapter as unknown as Adapter;
}
