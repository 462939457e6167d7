import { csv } from './csv.js';
import { json } from './json.js';
import { protobuf } from './protobuf.js';
import type { Syntax } from './syntax.js';
import { yaml } from './yaml.js';

export const syntaxes: readonly Syntax[] = [json, csv, yaml, protobuf];

/** Chooses by the file's extension, and defaults to JSON. */
export function syntaxOf(path: string): Syntax {
  return syntaxes.find(({ extensions }) => extensions.test(path)) ?? json;
}
