import { asList, asText, isFields, structured } from '../lib/json.js';

const LIST_KEYS = ['documents', 'docs', 'results', 'matches', 'nodes', 'chunks', 'outputs', 'output', 'context'];
const TEXT_KEYS = ['page_content', 'pageContent', 'content', 'text', 'document.content', 'document', 'chunk'];
const WRAPPER_KEYS = ['document', 'kwargs', 'node', 'payload', 'metadata'];

/** Returns the text of each document in a retriever's result. Applications choose the shape, so many are tried. */
export function readDocuments(value: unknown): string[] {
  const parsed = structured(value);
  const list = asList(parsed);
  if (list) return list.flatMap(readDocuments);
  if (!isFields(parsed)) return typeof value === 'string' && value !== '' ? [value] : [];

  const text = TEXT_KEYS.map((key) => asText(parsed[key])).find(Boolean);
  if (text) return [text];
  const inner =
    asList(parsed.content) ??
    LIST_KEYS.map((key) => parsed[key]).find((each) => typeof each === 'object' && each !== null) ??
    WRAPPER_KEYS.map((key) => parsed[key]).find(isFields);
  return inner ? readDocuments(inner) : [];
}
