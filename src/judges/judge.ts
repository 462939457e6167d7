import { hash } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import pLimit, { type LimitFunction } from 'p-limit';
import { type Host, occasionalWarnings } from '../component/host.js';
import type { Answer, Judge, Judgement, Question } from '../component/judge.js';
import { formatDuration } from '../component/settings.js';
import { HTTP_BACKOFF } from '../http/classify.js';
import type { Post } from '../http/request.js';
import { backoff } from '../lib/backoff.js';
import { messageOf } from '../lib/errors.js';
import { structured, toText } from '../lib/json.js';
import { pause } from '../lib/pause.js';
import type { Prices } from '../model/prices.js';
import type { SharedState } from '../store/shared.js';
import { type Attempt, attempt } from './attempt.js';
import { Cap } from './cap.js';
import { costEstimator } from './cost-estimate.js';
import type { JudgeSettings } from './settings.js';
import { verdictCache } from './verdict-cache.js';

type AskOptions = Parameters<Judge['ask']>[1];
type Job = Omit<AskOptions, 'mask'>;

/** How often a row that waits for the rate limit is checked against `max_age`. */
const AGE_CHECK_MS = 30_000;
/** A call fails if `Retry-After` is longer than this. The judge's other calls still wait, up to `MAX_PAUSE_MS`. */
const MAX_RETRY_AFTER_MS = 5 * 60_000;
const MAX_PAUSE_MS = 3_600_000;
const MAX_RECENT_TEXTS = 50_000;
/** A gateway may record only the start of a prompt. The start is enough, because it holds a hash of the prompt's data. */
const RECOGNISED_CHARACTERS = 120;

export interface JudgeStores {
  readonly caps: SharedState;
  readonly verdicts: SharedState;
}

/** Calls a model's API, subject to the judge's cache, `max_age`, cap, concurrency, rate limit and retries. */
export class ModelJudge implements Judge {
  readonly name: string;
  readonly provider: string;
  readonly model: string;
  readonly concurrency: number;
  readonly maxInput: number;
  readonly quota: number;
  readonly #settings: JudgeSettings;
  readonly #host: Host;
  readonly #warn: ReturnType<typeof occasionalWarnings>;
  readonly #cache: ReturnType<typeof verdictCache>;
  readonly #costs: ReturnType<typeof costEstimator>;
  readonly #cap: Cap | undefined;
  readonly #limit: LimitFunction;
  readonly #stopping = new AbortController();
  /** Keyed by the request's hash, so that identical concurrent requests share one call. */
  readonly #inFlight = new Map<string, Promise<Answer>>();
  readonly #recentTexts = new Set<string>();
  /** These two times are on the monotonic clock. */
  #nextCallAt = -Infinity;
  #pausedUntil = -Infinity;
  #isWindingDown = false;

  constructor(name: string, settings: JudgeSettings, prices: Prices, { caps, verdicts }: JudgeStores, host: Host) {
    this.name = name;
    this.provider = settings.provider;
    this.model = settings.model;
    this.concurrency = settings.concurrency;
    this.maxInput = settings.max_input;
    this.quota = settings.queue.max_size;
    this.#settings = settings;
    this.#host = host;
    this.#warn = occasionalWarnings(host);
    this.#costs = costEstimator(settings, prices);
    const { cap, timeout } = settings;
    this.#cache = verdictCache(verdicts, host.clock, this.#stopping.signal);
    this.#cap = cap && new Cap(name, { cap, timeout }, caps, host.clock, this.#stopping.signal);
    this.#limit = pLimit(settings.concurrency);
    setMaxListeners(0, this.#stopping.signal);
  }

  async ask(question: Question, options: AskOptions): Promise<Answer> {
    const request = this.#settings.api.request(question, this.#settings);
    // With the cache off, a verdict is still stored, under a key that only a revision of the same row can find.
    const scope = this.#settings.cache > 0 ? '' : `\n${options.row?.id}`;
    const key = hash('sha256', `${this.name}\n${request.url}\n${request.body}${scope}`);
    const earlier = this.#maxCacheAge(options) > 0 && this.#inFlight.get(key);
    if (earlier) {
      const shared = await earlier;
      return 'value' in shared ? this.#fromCache(shared) : this.ask(question, options);
    }
    const answer = this.#answer(question, request, key, options)
      .catch(
        (error): Answer => ({
          error: `the judge's ledger or cache could not be used: ${messageOf(error)}`,
          nanodollars: null,
        }),
      )
      .finally(() => this.#inFlight.delete(key));
    this.#inFlight.set(key, answer);
    return answer;
  }

  recognises(text: string): boolean {
    return this.#recentTexts.has(fingerprint(text));
  }

  windDown(): void {
    this.#isWindingDown = true;
  }

  /** Aborts the calls in flight. The cap's ledger keeps them at their worst-case cost. */
  async close(): Promise<void> {
    this.windDown();
    this.#stopping.abort();
    await Promise.all(this.#inFlight.values());
  }

  async #answer(question: Question, request: Post, key: string, { mask, ...job }: AskOptions): Promise<Answer> {
    const maxAge = this.#maxCacheAge(job);
    const cached = maxAge > 0 && (await this.#cache.get(key, maxAge));
    if (cached) return this.#fromCache(cached);
    // A call holds its slot until its verdict is cached, so a crash repeats at most `concurrency` calls.
    return this.#limit(async () => {
      const answer = await this.#call(question, request, job);
      if ('value' in answer) await this.#cache.put(key, { value: answer.value, reasoning: mask(answer.reasoning) });
      return answer;
    });
  }

  #maxCacheAge({ row }: Job): number {
    return row?.isRevision ? Infinity : this.#settings.cache;
  }

  #fromCache({ value, reasoning }: Judgement): Answer {
    this.#count('cached');
    return { value, reasoning, nanodollars: 0, isCached: true };
  }

  async #call(question: Question, request: Post, job: Job): Promise<Answer> {
    const { clock } = this.#host;
    const { max_retries } = this.#settings;
    let nanodollars: number | null = 0;
    let failure: string | undefined;
    for (let retries = 0; ; retries++) {
      const tried = await this.#tryOnce(question, request, job);
      if ('skipped' in tried)
        return failure ? { error: `${failure}, and then ${tried.skipped}`, nanodollars } : { ...tried, nanodollars };
      nanodollars = nanodollars === null || tried.nanodollars === undefined ? null : nanodollars + tried.nanodollars;
      this.#count('judgement' in tried ? 'answered' : 'failed');
      if ('judgement' in tried) {
        this.#remember(toText(tried.content));
        return { ...tried.judgement, nanodollars };
      }

      const { summary, detail, kind, retryAfter = 0 } = tried.failure;
      const isTransient = kind === 'transient';
      failure = detail ? `${summary}: ${detail}` : summary;
      if (!this.#stopping.signal.aborted)
        this.#warn(isTransient ? 'transient' : 'permanent', `A call to judge ${this.name} failed: ${summary}`);
      if (!isTransient) return { error: failure, nanodollars };
      // `Retry-After` pauses all of this judge's calls.
      this.#pausedUntil = Math.max(this.#pausedUntil, clock.now() + Math.min(retryAfter, MAX_PAUSE_MS));
      if (retries >= max_retries || retryAfter > MAX_RETRY_AFTER_MS)
        return { error: `${failure}${retries > 0 ? ` (${retries + 1} tries)` : ''}`, nanodollars };
      if (retryAfter === 0) await pause(clock, backoff(retries + 1, HTTP_BACKOFF), this.#stopping.signal);
    }
  }

  async #tryOnce(
    question: Question,
    request: Post,
    { since, proceed }: Job,
  ): Promise<(Attempt & { nanodollars: number | undefined }) | { skipped: string }> {
    const { clock, counters } = this.#host;
    const worst = this.#costs.worst(Buffer.byteLength(request.body), clock.date()) ?? Infinity;
    // These are checked before the wait too, so that rows which will be skipped do not queue for the rate limit.
    const early = this.#skipIfLate(since);
    if (early) return early;
    const refusal = await this.#cap?.refusal(worst);
    if (refusal) return this.#capped(refusal);
    await this.#waitForRateLimit(since);
    const late = this.#skipIfLate(since);
    if (late) return late;
    const settle = await this.#cap?.reserve(worst);
    if (typeof settle === 'string') return this.#capped(settle);
    if (proceed && !(await proceed())) {
      await settle?.(0);
      return STOPPING;
    }
    if (this.#isWindingDown) {
      await settle?.(0);
      // An answer returned before `close` would be recorded as a skip. Waiting for `close` leaves the row queued.
      if (!this.#stopping.signal.aborted) await once(this.#stopping.signal, 'abort');
      return STOPPING;
    }

    this.#remember(question.prompt);
    const began = clock.date();
    const tried = await attempt(question, request, this.#settings, clock, this.#stopping.signal);
    const nanodollars = tried.isBilled ? this.#costs.actual(tried.usage, began) : 0;
    if (nanodollars) counters.add('judge_spend_usd', { judge: this.name }, nanodollars / 1e9);
    await settle?.(nanodollars ?? worst);
    return { ...tried, nanodollars };
  }

  #skipIfLate(since: number): { skipped: string } | undefined {
    const { max_age } = this.#settings;
    if (this.#stopping.signal.aborted) return STOPPING;
    if (this.#host.clock.date() - since <= max_age) return undefined;
    this.#count('too_old');
    this.#warn(
      'too_old',
      `Judge ${this.name} is skipping rows that waited over its max_age. Raise its concurrency or rate_limit, or lower the sample`,
    );
    return { skipped: `the row waited for the judge for over ${formatDuration(max_age)} (max_age)` };
  }

  #capped(reason: string): { skipped: string } {
    this.#count('capped');
    this.#warn('capped', `Judge ${this.name} is skipping rows: ${reason}`);
    return { skipped: reason };
  }

  /** Waits for the rate limit and any `Retry-After`. Returns early if the row passes `max_age`, or at shutdown. */
  async #waitForRateLimit(since: number): Promise<void> {
    const { clock } = this.#host;
    const { rate_limit, max_age } = this.#settings;
    const { signal } = this.#stopping;
    const wait = () => Math.max(this.#nextCallAt, this.#pausedUntil) - clock.now();
    while (wait() > 0) {
      if (signal.aborted || clock.date() - since > max_age) return;
      await pause(clock, Math.min(wait(), AGE_CHECK_MS), signal);
    }
    if (rate_limit) this.#nextCallAt = clock.now() + rate_limit.per / rate_limit.requests;
  }

  #remember(text: string): void {
    const [oldest = ''] = this.#recentTexts;
    if (this.#recentTexts.size >= MAX_RECENT_TEXTS) this.#recentTexts.delete(oldest);
    this.#recentTexts.add(fingerprint(text));
  }

  #count(outcome: string): void {
    this.#host.counters.add('judge_calls', { judge: this.name, outcome });
  }
}

const STOPPING = { skipped: 'evalcol is stopping' };

/** Hashes the start of plain text. JSON is hashed whole and normalized, since a gateway may have reformatted it. */
function fingerprint(text: string): string {
  const parsed = structured(text);
  return hash(
    'sha1',
    typeof parsed === 'string' ? text.trim().slice(0, RECOGNISED_CHARACTERS) : toText(parsed),
    'base64',
  );
}
