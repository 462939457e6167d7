import { memoize } from '../lib/memo.js';

// Producers that follow no standard still name their attributes in predictable ways, such as `acme.span.input` or
// `usage.prompt_tokens`. This file says what a key's name suggests. Callers decide how far to trust that.

const COUNT = '(tokens?|toks?|token_count)';
const CONTENT = '(_(json|value|text|data|body|content|messages?))?';

/** Each pattern must match the end of a key, in snake case with every separator written as `_`. The first match wins. */
const MEANINGS = [
  ['span_type', '(span|observation|run)_(attributes_)?(type|kind)'],
  ['entity_type', 'entity_(type|kind)'],
  ['cache_write_tokens', `cache_(write|creation)(_input)?_${COUNT}|tokens_cache_(write|creation)`],
  ['cache_read_tokens', `(cached?|cache_read|cache_hit)(_input|_content|_prompt)?_${COUNT}|tokens_(cached|cache_read)`],
  ['reasoning_tokens', `(reasoning|thoughts|thinking)(_output)?_${COUNT}|tokens_reasoning`],
  ['input_tokens', `(input|prompt|in)_${COUNT}|${COUNT}_(input|prompt|in)`],
  ['output_tokens', `(output|completion|out)_${COUNT}|${COUNT}_(output|completion|out)`],
  ['total_tokens', `total_${COUNT}|${COUNT}_total`],
  ['usage', 'usage(_details|_metadata)?|metrics|token_counts'],
  ['model', 'model(_name|_id)?'],
  ['provider', 'provider(_name)?|vendor'],
  ['response_id', 'response_id'],
  ['tool_call_id', 'call_id|tool_use_id'],
  ['tool_name', '(tool|function|func|fn)_name|tool|fn'],
  ['tool_arguments', `(tool|function)(_call)?_(input|args|arguments|params)${CONTENT}|args|arguments|parameters`],
  ['tool_result', `(tool|function)(_call)?_(output|result|response|message)${CONTENT}`],
  ['context', 'contexts|documents|docs|chunks|passages|retrieved(_context)?'],
  ['input', `inputs?${CONTENT}`],
  ['output', `outputs?${CONTENT}`],
  ['completion', `(completions?|responses?|answer|reply|result|(assistant|bot|agent)_(message|text))${CONTENT}`],
  ['prompt', `(prompts?|messages|question|query|request|utterance|user_(message|text))${CONTENT}`],
] as const;

export type KeyMeaning = (typeof MEANINGS)[number][0];

const PATTERNS = MEANINGS.map(([meaning, pattern]) => [meaning, new RegExp(`(^|_)(${pattern})$`)] as const);

/** These namespaces belong to OpenTelemetry's other conventions, so `db.query.text` is no prompt. */
const OTHER_NAMESPACES =
  /^(http|url|db|rpc|net|network|server|client|process|host|os|device|code|exception|messaging|graphql|faas|cloud|k8s|container|service|telemetry|otel|feature_flag)\./;

/** These words mark a limit, an estimate, a description or a copy, and not the thing itself. */
const NOT_THE_THING =
  /(^|_)(max|min|limit|budget|estimated?|non|uncached|system|template|schema|previous|first|has|is)_/;

const inSnakeCase = (key: string) =>
  key
    .replace(/(?<=[a-z])[A-Z]/g, '_$&')
    .replace(/[^a-zA-Z0-9]+/g, '_')
    .toLowerCase();

const MAX_KEY_LENGTH = 200;

/** Returns what an attribute probably holds, judging by its key alone. */
export const meaningOfKey = memoize((key): KeyMeaning | undefined => {
  if (key.length > MAX_KEY_LENGTH || OTHER_NAMESPACES.test(key) || /\.\d+(\.|$)/.test(key)) return undefined;
  const name = inSnakeCase(key);
  return NOT_THE_THING.test(name) ? undefined : PATTERNS.find(([, pattern]) => pattern.test(name))?.[0];
});
