import { memoize } from '../lib/memo.js';
import { EXTRA_COUNTS, type ExtraCount } from '../model/prices.js';

type TokenCount =
  | 'input'
  | 'output'
  | 'total'
  | 'cacheRead'
  | 'cacheWrite'
  | 'cacheWriteHour'
  | 'cacheWriteMinutes'
  | 'reasoning'
  | 'toolUse';

type Count = TokenCount | ExtraCount;

export const MAX_COUNT_NAME_LENGTH = 200;

const OUTPUT = '(?=.*(output|completion|candidates|response))';

/** The first match wins. Names are compared in snake case, with nested keys joined by dots. */
const COUNT_NAMES: readonly (readonly [RegExp, Count | undefined])[] = [
  [/^((input|prompt)(_tokens|_token_count)?|prompt_eval_count|input_text_token_count)$/, 'input'],
  [/^((output|completion|candidates)(_tokens|_token_count)?|eval_count|response_token_count)$/, 'output'],
  [/^(total(_tokens|_token_count)?|tokens)$/, 'total'],
  [/cost|no_cache|uncached|cache_miss/, undefined],
  [/(^|[._])(web_search(_requests|_calls|es)?|num_search_queries)$/, 'webSearches'],
  [/(^|[._])file_search(_requests|_calls|es)$/, 'fileSearches'],
  [/(^|[._])(code_interpreter_calls|code_execution_requests|code_sessions)$/, 'codeSessions'],
  [/(^|[._])citation_tokens$/, 'citationTokens'],
  [/(^|\.)search_units$/, 'rerankSearches'],
  [/^(\w*audio_)?(duration_)?seconds$/, 'audioSeconds'],
  [/^(input_)?characters$/, 'characters'],
  [/^pages(_processed)?$/, 'pages'],
  [/^(output_)?images$/, 'images'],
  [/(^|[._])tool_use(_prompt)?(_tokens|_token_count)?$/, 'toolUse'],
  // These count files or seconds, or split the tool-use tokens.
  [/images|videos|_files|seconds|duration|tool_use/, undefined],
  [/^(?=.*cache).*audio/, 'cachedAudio'],
  [/^(?=.*cache).*image/, 'cachedImage'],
  [/^(?=.*cache).*video/, undefined],
  // Pydantic AI copies OpenAI's details of the output, without saying which side they are from.
  [new RegExp(`^${OUTPUT}.*audio|^details\\.audio_tokens$`), 'outputAudio'],
  [new RegExp(`^${OUTPUT}.*image`), 'outputImage'],
  [new RegExp(`^${OUTPUT}.*video`), 'outputVideo'],
  [/audio/, 'inputAudio'],
  [/image/, 'inputImage'],
  [/video/, 'inputVideo'],
  [/5m|5_m/, 'cacheWriteMinutes'],
  [/1h|1_h/, 'cacheWriteHour'],
  [/cache_(write|creation)/, 'cacheWrite'],
  [/cache_(read|hit|input)|cached/, 'cacheRead'],
  [/reasoning|thoughts|thinking/, 'reasoning'],
];

export const snakeCase = memoize((name) => name.replace(/(?<=[a-z])[A-Z]/g, '_$&').toLowerCase());

/** Returns the count that a provider's or an SDK's name stands for. No real name is long. */
export const countNamed = memoize((name) =>
  name.length > MAX_COUNT_NAME_LENGTH ? undefined : COUNT_NAMES.find(([pattern]) => pattern.test(snakeCase(name)))?.[1],
);

const EXTRAS = new Set<Count>(EXTRA_COUNTS);

export const isExtra = (count: Count): count is ExtraCount => EXTRAS.has(count);
