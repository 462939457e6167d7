import type { Question } from '../component/judge.js';
import type { Post, Reply } from '../http/request.js';
import type { Fields } from '../lib/json.js';
import type { JudgeSettings } from './settings.js';

/** The parts of a provider's reply that a judge needs. */
export interface Completion {
  /** Either text that should hold the verdict, or the verdict itself as a tool call's input. */
  readonly content: unknown;
  /** Set when the model did not finish normally, to the reason. The content is then not a verdict. */
  readonly stopped?: string | undefined;
  /** The reply's token counts, in the shape of a well-known API, such as `{ input_tokens, output_tokens }`. */
  readonly usage?: unknown;
}

/** Builds requests for one model API and reads its replies. `ModelJudge` owns retries, limits and cost. */
export interface Provider {
  /** The provider's name in the price catalogue. Undefined when only the user can know the price. */
  readonly pricedAs?: string | undefined;
  request(question: Question, settings: JudgeSettings): Post;
  /** Signs the finished request, for a provider whose signature covers all of it. */
  sign?(post: Post, settings: JudgeSettings): Promise<Post>;
  read(body: Fields): Completion;
  /** Whether an error that looks transient is permanent, such as a 429 for an exhausted quota. */
  isPermanent?(reply: Reply): boolean;
  /** Answers in place of the HTTP request. Only the mock provider does this. */
  answer?(question: Question): Reply;
}

/** A provider, under the name that a judge's `provider` setting gives. */
export type ProviderDefinition = Provider & { readonly type: string };

export const defineJudgeProvider = (definition: ProviderDefinition) => definition;

export const CUT_OFF = 'the reply was cut off at max_tokens. Raise it: reasoning counts towards it';
export const REFUSED = 'the judge refused to answer';
export const VERDICT_TOOL = { name: 'verdict', description: 'Records the verdict.' };

/** Returns endpoint + `version` + `path`. A version or path that the endpoint already ends in is not added again. */
export function urlUnder({ endpoint }: JudgeSettings, fallback: string, version: string, path: string): URL {
  const url = new URL(endpoint?.reveal() ?? fallback);
  const base = url.pathname.replace(/\/+$/, '');
  if (!base.endsWith(path)) url.pathname = base + (/\/v\d\w*$/.test(base) ? '' : version) + path;
  return url;
}

export function keyHeader(name: string, { api_key }: JudgeSettings, prefix = ''): Record<string, string> {
  return api_key ? { [name]: prefix + api_key.reveal() } : {};
}
