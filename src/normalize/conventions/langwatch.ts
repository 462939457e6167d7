import { asFields, countFields, structured } from '../../lib/json.js';
import { readDocuments } from '../../payloads/documents.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention, FactReader } from '../convention.js';
import { COMMON_ROLES, roleFrom, value } from '../readers.js';

/** LangWatch writes every value as `{type, value}`, and each item of a `list` in the same way. */
function withoutType(typed: unknown): unknown {
  const fields = asFields(typed);
  if (typeof fields?.type !== 'string' || !('value' in fields) || countFields(fields) !== 2) return typed;
  if (fields.type !== 'list' || !Array.isArray(fields.value)) return withoutType(structured(fields.value));
  const items = fields.value.map(withoutType);
  return items.length === 1 ? items[0] : items;
}

function typedValue(...keys: readonly string[]): FactReader<unknown> {
  const read = value(...keys);
  return (data) => withoutType(read(data));
}

const type = roleFrom('langwatch.span.type', { ...COMMON_ROLES, rag: 'retriever', evaluation: 'guardrail' });
const metadata = value('metadata');
const metrics = typedValue('langwatch.metrics');
const contexts = typedValue('langwatch.contexts', 'langwatch.rag_contexts', 'langwatch.rag.contexts');

/** The LangWatch SDKs. */
export const langWatch: Convention = {
  detect: /^langwatch\./,
  contentKeys: /^langwatch\.((in|out)put|(rag[._])?contexts|instructions)$/,
  read: {
    // LangWatch's default type is "span", so any other convention's role for the span is more specific.
    role: (data) => (type(data) === 'chain' ? undefined : type(data)),
    input: typedValue('langwatch.input'),
    output: typedValue('langwatch.output'),
    metadata: (data) => asFields(metadata(data)),
    usage: (data) => readUsage(metrics(data)),
    documents: (data) => (contexts(data) === undefined ? undefined : readDocuments(contexts(data))),
  },
};
