import type { Question } from '../component/judge.js';
import type { Post, Reply } from '../http/request.js';
import type { Fields } from '../lib/json.js';
import type { JudgeSettings } from './settings.js';

/** What a provider's reply says, whatever its shape. */
export interface Completion {
  /** Text that should hold the verdict, or a tool's input that is the verdict. */
  readonly content: unknown;
  /** Why the content is not to be taken as a verdict, if it is not. */
  readonly stopped: string | undefined;
  readonly usage: unknown;
}

/** How one API is spoken. Retries, limits and money are the same for all, and are not its business. */
export interface Provider {
  /** Its name in the price catalogue. Undefined where only the user can know the price. */
  readonly pricedAs: string | undefined;
  request(question: Question, settings: JudgeSettings): Post;
  /** For credentials that must be fetched, and a signature that covers the whole request. */
  sign?(post: Post, settings: JudgeSettings): Promise<Post>;
  read(body: Fields): Completion;
  /** Whether an error that looks passing, such as a 429, will last. */
  isPermanent?(reply: Reply): boolean;
  /** For a provider that answers by itself. */
  answer?(question: Question): Reply;
}

export const CUT_OFF = 'the reply was cut off at max_tokens. Raise it: reasoning counts towards it';
export const REFUSED = 'the judge refused to answer';
export const VERDICT_TOOL = { name: 'verdict', description: 'Records the verdict.' };

/** `path` under the endpoint. `version` goes between them unless the endpoint ends in one, or in the path, already. */
export function urlUnder({ endpoint }: JudgeSettings, fallback: string, version: string, path: string): URL {
  const url = new URL(endpoint?.reveal() ?? fallback);
  const base = url.pathname.replace(/\/+$/, '');
  if (!base.endsWith(path)) url.pathname = base + (/\/v\d\w*$/.test(base) ? '' : version) + path;
  return url;
}

export function keyHeader(name: string, { api_key }: JudgeSettings, prefix = ''): Record<string, string> {
  return api_key ? { [name]: prefix + api_key.reveal() } : {};
}
