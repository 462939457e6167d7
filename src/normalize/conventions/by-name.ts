import { asNumber, asText, isFields, isNumber, parseJson, structured } from '../../lib/json.js';
import { groupBy } from '../../lib/lists.js';
import { memoize } from '../../lib/memo.js';
import { perKeyList } from '../../model/key-lists.js';
import type { SpanRole } from '../../model/row.js';
import { readConversation } from '../../payloads/conversation.js';
import { readDocuments } from '../../payloads/documents.js';
import { emptyUsage, readUsage, recordCount, unlessEmpty } from '../../payloads/usage.js';
import type { Convention, SpanData } from '../convention.js';
import { type KeyMeaning, meaningOfKey } from '../key-names.js';
import { isHidden } from '../readers.js';

/** The other conventions know every key in these namespaces, so nothing is left to guess. */
const KNOWN_KEYS =
  /^(openinference|langfuse|langsmith|langwatch|traceloop|mlflow|mastra|genkit|gcp|codex|evalcol|metadata|tool\.(name|parameters)|(in|out)put\.value|llm\.(model_name|provider|token_count|invocation_parameters|prompts|(in|out)put_messages)|ai\.(prompt|response|usage|toolCall|settings|telemetry|model\.(id|provider))|gen_ai\.(usage|provider|prompt|completion|(in|out)put\.messages|(request|response)\.model|tool\.(name|call\.)))\b/;

const meaningOf = (key: string) => (KNOWN_KEYS.test(key) ? undefined : meaningOfKey(key));

/** A key with a vendor's or an application's prefix, such as `acme.input`, may mean anything. */
const UNPREFIXED = /^[^.]*$|^(gen_ai|llm|ai|tool|function|usage|request|response|agent)\./;

const keysByMeaning = perKeyList((keys) => ({
  all: groupBy(keys, meaningOf),
  unprefixed: groupBy(
    keys.filter((key) => UNPREFIXED.test(key)),
    meaningOf,
  ),
}));

type Read<Value> = (value: unknown) => Value | undefined;

/** Returns the first value that `read` accepts, among the span's keys that have these meanings. */
function findAmong<Value>(
  keys: 'all' | 'unprefixed',
  data: SpanData,
  meanings: readonly KeyMeaning[],
  read: Read<Value>,
) {
  const byMeaning = keysByMeaning(data.attributes.keys)[keys];
  for (const meaning of meanings) {
    for (const key of byMeaning.get(meaning) ?? []) {
      const value = data.attributes.get(key);
      const found = value === undefined || isHidden(value) ? undefined : read(value);
      if (found !== undefined) return found;
    }
  }
  return undefined;
}

/** Keys with a prefix are trusted only on a span whose producer declares its type. */
function find<Value>(data: SpanData, meanings: readonly KeyMeaning[], read: Read<Value>): Value | undefined {
  return findAmong(declaredRole(data) ? 'all' : 'unprefixed', data, meanings, read);
}

const asName = (value: unknown) => (typeof value === 'string' && /^[^\s{[]{1,200}$/.test(value) ? value : undefined);

/** Many SDKs write every value as JSON, so that even plain text arrives in quotes. */
function asContent(value: unknown): unknown {
  if (isNumber(value) || typeof value === 'boolean') return undefined;
  const isQuoted = typeof value === 'string' && value.startsWith('"') && value.endsWith('"');
  return structured(isQuoted ? (parseJson(value) ?? value) : value);
}

const SPAN_TYPES: readonly (readonly [RegExp, SpanRole])[] = [
  [/^(llm([_.]?(call|request))?|generation|inference|chat([_.]?model)?|completion|model)$/, 'llm'],
  [/^tool([_.]?(call|use))?$/, 'tool'],
  [/^agent([_.]?run)?$/, 'agent'],
  [/^(rag|retriever|retrieval)$/, 'retriever'],
  [/^embeddings?$/, 'embedding'],
  [/^(guardrail|evaluat(or|ion)|scorer?)$/, 'guardrail'],
  [/^(server|client|internal|producer|consumer|web|http|sql|db|cache|worker|queue)$/, 'other'],
];

const roleOfType = memoize((type) => SPAN_TYPES.find(([name]) => name.test(type.toLowerCase()))?.[1] ?? 'chain', 256);

/** Returns the kind of span that the producer declares. Any program may have entities, so few of their types count. */
function declaredRole(data: SpanData): SpanRole | undefined {
  const type = findAmong('all', data, ['span_type'], asName);
  if (type) return roleOfType(type);
  const entity = findAmong('all', data, ['entity_type'], asName);
  return entity && /^(agent|llm|tool|workflow)$/i.test(entity) ? roleOfType(entity) : undefined;
}

/** An untyped span is a tool's if it has both a tool's name and arguments in JSON. */
function looksLikeTool(data: SpanData): boolean {
  if (!find(data, ['tool_name'], asName)) return false;
  return find(data, ['tool_arguments'], (value) => isFields(structured(value)) || undefined) ?? false;
}

/** An untyped span is a model call's if it has a model, token counts and the id of a response. */
function looksLikeCall(data: SpanData): boolean {
  const has = (meaning: KeyMeaning) => find(data, [meaning], (value) => value) !== undefined;
  return has('response_id') && has('model') && has('input_tokens') && has('output_tokens');
}

/**
 * Returns the role under which the span's keys are read. A name such as `input` is too common to trust on a span that
 * nothing marks as LLM work.
 */
function trustedRole(data: SpanData): SpanRole | undefined {
  const role = data.role === undefined || data.role === 'other' ? declaredRole(data) : data.role;
  return role === 'other' ? undefined : role;
}

function content(side: 'input' | 'output', ofTool: KeyMeaning, ofModel: KeyMeaning) {
  return (data: SpanData) => {
    const role = trustedRole(data);
    if (role === 'tool') return find(data, [ofTool, side], asContent);
    if (role !== 'llm') return role && find(data, [side], asContent);
    // Messages, or a provider's request or response, are recognizable under any prefix.
    const asMessages = (value: unknown) => {
      const isPrompt = readConversation(value)?.some(({ role }) => role === 'user');
      return isPrompt === (side === 'input') ? structured(value) : undefined;
    };
    const asPlainText = (value: unknown) => asText(asContent(value));
    return (
      findAmong('all', data, [side, ofModel], asMessages) ??
      find(data, [side], asContent) ??
      find(data, [ofModel], asPlainText)
    );
  };
}

const CONTENT: readonly KeyMeaning[] = [
  'input',
  'output',
  'prompt',
  'completion',
  'tool_arguments',
  'tool_result',
  'context',
];

/** Returns the keys that hold prompts and results on a span whose producer declares its type, judging by their names. */
export const guessedContentKeys = perKeyList((keys) => {
  const { all } = keysByMeaning(keys);
  return new Set(all.has('span_type') ? CONTENT.flatMap((meaning) => all.get(meaning) ?? []) : []);
});

/**
 * The last resort, for a producer that has no convention of its own, such as VoltAgent or Effect AI. It reads the keys
 * whose names say what they hold.
 */
export const byName: Convention = {
  detect: { test: (key) => meaningOf(key) !== undefined },
  contentKeys: /^((in|out)put|(llm|agent)\.messages(\.ui)?)$|\.span\.(in|out)put$/,
  read: {
    role(data) {
      const role = declaredRole(data);
      if (role) return role === 'chain' || role === 'other' ? undefined : role;
      return looksLikeTool(data) ? 'tool' : looksLikeCall(data) ? 'llm' : undefined;
    },
    input: content('input', 'tool_arguments', 'prompt'),
    output: content('output', 'tool_result', 'completion'),
    usage(data) {
      if (data.role !== 'llm' && data.role !== 'agent' && data.role !== 'embedding') return undefined;
      const usage = emptyUsage();
      for (const count of ['input', 'output', 'total'] as const) {
        const found = find(data, [`${count}_tokens`], asNumber) ?? data.attributes.get(`gen_ai.usage.${count}_tokens`);
        recordCount(usage, `${count}_tokens`, found);
      }
      // A vendor adds the details that the standard keys lack under its own prefix.
      for (const count of ['cache_read', 'cache_write', 'reasoning'] as const)
        recordCount(usage, `${count}_tokens`, findAmong('all', data, [`${count}_tokens`], asNumber));
      return findAmong('all', data, ['usage'], readUsage) ?? unlessEmpty(usage);
    },
    model: (data) => (data.role === 'llm' || data.role === 'agent' ? find(data, ['model'], asName) : undefined),
    provider: (data) => (data.role === 'llm' ? find(data, ['provider'], asName) : undefined),
    responseId: (data) => find(data, ['response_id'], asName),
    toolName: (data) => (data.role === 'tool' ? find(data, ['tool_name'], asName) : undefined),
    toolCallId: (data) => find(data, ['tool_call_id'], asName),
    documents: (data) => (data.role === 'retriever' ? find(data, ['context'], readDocuments) : undefined),
  },
};
