import { readDocuments } from '../../payloads/documents.js';
import { ifCounted, noteCount, noUsage } from '../../payloads/usage.js';
import type { Convention } from '../convention.js';
import { text, value } from '../readers.js';
import type { FieldKeys } from '../settings.js';

const TOKEN_FIELDS = [
  'input_tokens',
  'output_tokens',
  'cache_read_tokens',
  'cache_write_tokens',
  'reasoning_tokens',
] as const;

function anyOf(keys: readonly string[]): RegExp {
  const escaped = keys.map((key) => key.replace(/\W/g, '\\$&'));
  return keys.length === 0 ? /(?!)/ : new RegExp(`^(${escaped.join('|')})$`);
}

/** The user's own attributes, as the `fields` setting names them. */
export function houseConvention(fields: FieldKeys): Convention {
  const keysOf = (...names: readonly (keyof FieldKeys)[]) => names.flatMap((name) => fields[name] ?? []);
  const content = keysOf('input', 'output', 'context', 'tool_arguments', 'tool_result');
  const documents = value(...keysOf('context'));
  return {
    marks: anyOf([...content, ...keysOf('model', 'provider', 'tool_name', ...TOKEN_FIELDS)]),
    content: anyOf(content),
    read: {
      input: value(...keysOf('tool_arguments', 'input')),
      output: value(...keysOf('tool_result', 'output')),
      responseModel: text(...keysOf('model')),
      provider: text(...keysOf('provider')),
      toolName: text(...keysOf('tool_name')),
      usage({ attributes }) {
        const usage = noUsage();
        for (const field of TOKEN_FIELDS) noteCount(usage, field, attributes.text(...keysOf(field)));
        return ifCounted(usage);
      },
      documents(evidence) {
        const found = documents(evidence);
        return found === undefined ? undefined : readDocuments(found);
      },
    },
  };
}
