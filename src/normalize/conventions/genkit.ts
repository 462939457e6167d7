import { dig } from '../../lib/json.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention, SpanData } from '../convention.js';
import { json, roleFrom } from '../readers.js';

const subtype = roleFrom('genkit:metadata:subtype', {
  model: 'llm',
  embedder: 'embedding',
  tool: 'tool',
  retriever: 'retriever',
  flow: 'agent',
  evaluator: 'guardrail',
});
const output = json('genkit:output');

const nameOf = (role: string) => (data: SpanData) =>
  subtype(data) === role ? data.attributes.text('genkit:name') : undefined;

/** Google's Genkit. */
export const genkit: Convention = {
  detect: /^genkit:/,
  contentKeys: /^genkit:(in|out)put$/,
  read: {
    role: (data) => subtype(data) ?? 'chain',
    input: json('genkit:input'),
    output,
    usage: (data) => (subtype(data) === 'llm' ? readUsage(dig(output(data), 'usage')) : undefined),
    // A model's name starts with its plug-in's, as in `googleai/gemini-2.5-flash`.
    requestModel: (data) => nameOf('llm')(data)?.replace(/^[^/]*\//, ''),
    provider: (data) => /^([^/]+)\//.exec(nameOf('llm')(data) ?? '')?.[1],
    toolName: nameOf('tool'),
  },
};
