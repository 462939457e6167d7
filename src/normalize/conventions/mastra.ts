import { structured } from '../../lib/json.js';
import type { Convention, FactReader } from '../convention.js';
import { fieldsUnder } from '../readers.js';

function payload(side: 'input' | 'output'): FactReader<unknown> {
  return ({ attributes }) => structured(attributes.get(`mastra.${attributes.text('mastra.span.type')}.${side}`));
}

/** Mastra writes OpenInference or GenAI keys for model calls and tools, and its own for the spans around them. */
export const mastra: Convention = {
  detect: /^mastra\.span\.type$/,
  contentKeys: /^mastra\.\w+\.(in|out)put$/,
  read: {
    // Each piece of a streamed reply has a span, which the OpenInference exporter marks as a model call.
    role: ({ attributes }) => (attributes.text('mastra.span.type')?.endsWith('_chunk') ? 'chain' : undefined),
    input: payload('input'),
    output: payload('output'),
    metadata: fieldsUnder('mastra.metadata.'),
  },
};
