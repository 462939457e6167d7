import { readDocuments } from '../../payloads/documents.js';
import { emptyUsage, recordCount, unlessEmpty } from '../../payloads/usage.js';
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

/** Builds a convention for the application's own attributes, which the `fields` setting names. */
export function customFieldsConvention(fields: FieldKeys): Convention {
  const keysOf = (...names: readonly (keyof FieldKeys)[]) => names.flatMap((name) => fields[name] ?? []);
  const contentKeys = keysOf('input', 'output', 'context', 'tool_arguments', 'tool_result');
  const documents = value(...keysOf('context'));
  const sharedKeys = keysOf('input', 'output');
  const toolKeys = keysOf('tool_arguments').filter((key) => !sharedKeys.includes(key));
  return {
    detect: anyOf([...contentKeys, ...keysOf('model', 'provider', 'tool_name', ...TOKEN_FIELDS)]),
    contentKeys: anyOf(contentKeys),
    read: {
      role: ({ attributes }) => (toolKeys.some((key) => attributes.has(key)) ? 'tool' : undefined),
      input: value(...keysOf('tool_arguments', 'input')),
      output: value(...keysOf('tool_result', 'output')),
      responseModel: text(...keysOf('model')),
      provider: text(...keysOf('provider')),
      toolName: text(...keysOf('tool_name')),
      usage({ attributes }) {
        const usage = emptyUsage();
        for (const field of TOKEN_FIELDS) recordCount(usage, field, attributes.text(...keysOf(field)));
        return unlessEmpty(usage);
      },
      documents(data) {
        const found = documents(data);
        return found === undefined ? undefined : readDocuments(found);
      },
    },
  };
}
