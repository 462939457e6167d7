import { asNumber, isFields, structured } from '../lib/json.js';
import { readConversation } from '../payloads/conversation.js';
import type { Analysis } from './analysis.js';
import { type KeyMeaning, meaningOfKey } from './key-names.js';
import type { Observation } from './observation.js';
import { isHidden } from './readers.js';
import type { FieldKeys } from './settings.js';

/** An attribute that no convention read, and the entry of `normalize.fields` that it probably belongs under. */
export interface UnreadKey {
  readonly field: keyof FieldKeys;
  readonly key: string;
  readonly span: Observation;
}

const FIELD_OF: Partial<Record<KeyMeaning, keyof FieldKeys>> = {
  ...{ input: 'input', prompt: 'input', output: 'output', completion: 'output', context: 'context' },
  ...{ model: 'model', provider: 'provider', input_tokens: 'input_tokens', output_tokens: 'output_tokens' },
  ...{ cache_read_tokens: 'cache_read_tokens', cache_write_tokens: 'cache_write_tokens' },
  ...{ reasoning_tokens: 'reasoning_tokens', tool_name: 'tool_name', tool_arguments: 'tool_arguments' },
  tool_result: 'tool_result',
};

/** These keys hold long text that is neither a question nor an answer. */
const NOT_CONTENT =
  /description|instruction|system|schema|definition|tools|template|error|exception|stack|reason|user.?agent|name$|statement|command|^(http|url|db|rpc|code|process|messaging|graphql|logfire)\./i;

/** The search is limited, so that the work stays small for a huge trace. */
const MAX_SPANS = 200;
const MAX_TEXT_LENGTH = 1000;

/** Lists the attributes that seem to hold a field which the row lacks, outermost span first and each key once. */
export function findUnreadKeys({ branch, facts }: Analysis): UnreadKey[] {
  const found = new Map<string, UnreadKey>();
  for (const span of branch.observations.slice(0, MAX_SPANS)) {
    for (const attributes of [span.attributes, ...span.events.map((event) => event.attributes)]) {
      for (const key of attributes.keys) {
        if (found.has(key) || facts.matcher.isContent(key)) continue;
        const field = likelyField(key, attributes.get(key), span, found);
        if (field) found.set(key, { field, key, span });
      }
    }
  }
  return [...found.values()];
}

function likelyField(key: string, value: unknown, span: Observation, found: ReadonlyMap<string, UnreadKey>) {
  if (value === undefined || isHidden(value)) return undefined;
  const meaning = meaningOfKey(key);
  const named = meaning && FIELD_OF[meaning];
  if (named?.endsWith('_tokens')) return asNumber(value) !== undefined ? named : undefined;
  if (typeof value !== 'string' && !isFields(value) && !Array.isArray(value)) return undefined;
  if (named === 'input' || named === 'output')
    return span.role === 'tool' || span.role === 'retriever' ? undefined : named;
  if (named || meaning || NOT_CONTENT.test(key) || span.role === 'tool') return named;

  // The key's name says nothing, so the value must: it is a conversation, or a sentence on a span of LLM work.
  const last = readConversation(structured(value))?.at(-1);
  if (last) return last.role === 'assistant' ? 'output' : 'input';
  if (span.role === 'other' || typeof value !== 'string' || !isSentence(value)) return undefined;
  return [...found.values()].some(({ field }) => field === 'input') ? 'output' : 'input';
}

function isSentence(text: string): boolean {
  const start = text.slice(0, MAX_TEXT_LENGTH);
  return !/^\s*[[{]/.test(start) && (start.split(' ').length > 3 || /[^\p{ASCII}]{6}/u.test(start));
}
