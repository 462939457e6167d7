import { asNumber, isNumber, structured } from '../lib/json.js';
import type { UnreadAttribute } from '../model/provenance.js';
import { readConversation } from '../payloads/conversation.js';
import type { Analysis } from './analysis.js';
import { type KeyMeaning, meaningOfKey } from './key-names.js';
import type { Observation } from './observation.js';
import { isHidden } from './readers.js';
import type { FieldKeys } from './settings.js';

type Field = keyof FieldKeys;

const FIELD_OF: Partial<Record<KeyMeaning, Field>> = {
  ...{ input: 'input', prompt: 'input', output: 'output', completion: 'output', context: 'context' },
  ...{ model: 'model', input_tokens: 'input_tokens', output_tokens: 'output_tokens' },
  ...{ cache_read_tokens: 'cache_read_tokens', cache_write_tokens: 'cache_write_tokens' },
  ...{ reasoning_tokens: 'reasoning_tokens', tool_name: 'tool_name', tool_arguments: 'tool_arguments' },
  tool_result: 'tool_result',
};

/** These keys hold long text that is neither a question nor an answer. */
const NOT_CONTENT =
  /description|instruction|system|schema|definition|tools|template|error|exception|stack|reason|user.?agent|name$|statement|command|^(http|url|db|rpc|code|process|messaging|graphql|logfire|event)\./i;

const MODEL_NAME = /^([\w.-]+[/.:])?(gpt-|claude-|gemini-|llama-?\d|mistral-|deepseek-|qwen|grok-|o[134](-|$))\S*$/i;

/** Three words in a row, or a run of letters in a script that has no spaces. */
const SENTENCE = /\p{L} [\p{L}\d'’,-]{1,30} \p{L}|\p{Lo}{6}/u;

/** The search is limited, so that the work stays small for a huge trace. */
const MAX_SPANS = 200;
const MAX_KEYS = 30;
const MAX_TEXT_LENGTH = 1000;

/** Lists the attributes that seem to hold a field which the row lacks: first by their names, then by their values. */
export function findUnreadKeys(analysis: Analysis): UnreadAttribute[] {
  const { branch, facts } = analysis;
  const lacks = lackedFields(analysis);
  const [byName, byValue] = [new Map<string, UnreadAttribute>(), new Map<string, UnreadAttribute>()];
  let hasQuestion = !lacks('input');
  for (const span of branch.observations.slice(0, MAX_SPANS)) {
    for (const attributes of [span.attributes, ...span.events.map((event) => event.attributes)]) {
      for (const key of attributes.keys) {
        if (byName.has(key) || byValue.has(key) || (span.role !== 'other' && facts.matcher.isContent(key))) continue;
        const [meaning, value] = [meaningOfKey(key), attributes.get(key)];
        if (value === undefined || isHidden(value)) continue;
        const field = meaning ? namedField(meaning, value, span) : valuedField(key, value, span, hasQuestion);
        hasQuestion ||= field === 'input';
        if (field && lacks(field))
          (meaning ? byName : byValue).set(key, { field, key, span_id: span.span.spanId, span_name: span.span.name });
      }
    }
  }
  return [...byName.values(), ...byValue.values()].slice(0, MAX_KEYS);
}

function lackedFields({ input, output, cost, context, tools }: Analysis): (field: Field) => boolean {
  const calls = [...tools.resumed, ...tools.uses].map(({ call }) => call);
  const lacks: Partial<Record<Field, boolean>> = {
    input: input === null,
    output: output === null,
    model: cost.models.length === 0,
    context: context.length === 0,
    tool_name: calls.length === 0,
    tool_arguments: calls.every((call) => call.arguments === null),
    tool_result: calls.every(({ result }) => result === null),
  };
  return (field) => lacks[field] ?? cost.usage === null;
}

const isStep = ({ role }: Observation) => role === 'tool' || role === 'retriever' || role === 'embedding';

function namedField(meaning: KeyMeaning, value: unknown, span: Observation): Field | undefined {
  const field = FIELD_OF[meaning];
  if (field?.endsWith('_tokens')) return asNumber(value) === undefined ? undefined : field;
  if (isNumber(value) || typeof value === 'boolean') return undefined;
  if (field !== 'input' && field !== 'output') return field;
  if (span.role === 'tool') return field === 'input' ? 'tool_arguments' : 'tool_result';
  return isStep(span) ? undefined : field;
}

/** When a key's name says nothing, its value may: it is a model's name, a conversation or a sentence. */
function valuedField(key: string, value: unknown, span: Observation, hasQuestion: boolean): Field | undefined {
  if (NOT_CONTENT.test(key) || isStep(span)) return undefined;
  const last = readConversation(structured(value))?.at(-1);
  if (last) return last.role === 'assistant' ? 'output' : 'input';
  if (typeof value !== 'string') return undefined;
  const start = value.slice(0, MAX_TEXT_LENGTH);
  if (MODEL_NAME.test(start)) return 'model';
  const isSentence = !/^\s*[[{]/.test(start) && SENTENCE.test(start);
  return isSentence ? (hasQuestion ? 'output' : 'input') : undefined;
}
