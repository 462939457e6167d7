import { resolve } from 'node:path';
import { z } from 'zod';
import type { Fields } from '../lib/json.js';
import type { FormatDefinition } from './format.js';

/** What a setting's schema may need to know about its config file. Zod cannot pass context, so this module holds it. */
export interface ParseContext {
  /** The directory that paths are relative to. */
  readonly directory: string;
  readonly environment: NodeJS.ProcessEnv;
  /** The file's `exporters` block, unchecked. */
  readonly exporters: Fields;
  /** The file formats that the config's plug-ins add. */
  readonly formats: readonly FormatDefinition[];
}

let current: ParseContext = { directory: '.', environment: process.env, exporters: {}, formats: [] };

/** Sets the context while `parse` runs, which must be synchronous. */
export function withParseContext<Result>(given: Partial<ParseContext>, parse: () => Result): Result {
  const outer = current;
  current = { ...outer, ...given };
  try {
    return parse();
  } finally {
    current = outer;
  }
}

export function parseContext(): ParseContext {
  return current;
}

/** The absolute form of a path in the settings being parsed. */
export function settingPath(path: string): string {
  return resolve(current.directory, path);
}

/** Makes a setting default to the first of these environment variables that has a value. */
export function orVariable<Schema extends z.ZodType>(schema: Schema, ...variables: readonly [string, ...string[]]) {
  const filled = z.preprocess((given, context) => {
    if (given != null) return given;
    const name = variables.find((each) => current.environment[each]?.trim());
    const value = name && current.environment[name];
    const [issue] = schema.safeParse(value).error?.issues ?? [];
    if (issue) {
      const message = name ? `${name}: ${issue.message}` : `is required. Give it, or set ${variables[0]}`;
      context.addIssue({ code: 'custom', message });
    }
    return value;
  }, schema);
  // Without a default of some kind, zod skips an optional key that is absent.
  return filled.prefault(null);
}
