import { dig } from '../../lib/json.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention, Evidence } from '../convention.js';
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

const nameOf = (role: string) => (evidence: Evidence) =>
  subtype(evidence) === role ? evidence.attributes.text('genkit:name') : undefined;

/** Google's Genkit. */
export const genkit: Convention = {
  marks: /^genkit:/,
  content: /^genkit:(in|out)put$/,
  read: {
    role: (evidence) => subtype(evidence) ?? 'chain',
    input: json('genkit:input'),
    output,
    usage: (evidence) => (subtype(evidence) === 'llm' ? readUsage(dig(output(evidence), 'usage')) : undefined),
    requestModel: nameOf('llm'),
    toolName: nameOf('tool'),
  },
};
