import type { AccountKey } from '../../budgets/accounts.js';
import type { Host } from '../../component/host.js';
import type { Row } from '../../model/row.js';
import type { Score } from '../../model/score.js';
import type { Pipelines, ReceivedTrace } from '../../pipelines/pipelines.js';
import type { RowProgress } from '../../pipelines/progress.js';
import type { Change } from '../../store/state.js';

const MAX_MODELS = 100;
const MAX_MODEL_LENGTH = 100;
const MAX_SERVICES = 200;
const MAX_KEYS = 500;

/** What one pass of a row adds to the counters. A row has no outcome while it waits for a slow score. */
export interface RowCount {
  readonly isResumed: boolean;
  readonly outcome: 'scored' | 'skipped' | 'failed' | undefined;
}

/** What a finished trace adds to the counters. The names in it are masked. */
export interface TraceCount {
  readonly service: string | null;
  readonly spend: Spend | undefined;
}

/** A linked list, because most traces use one model, and an array would be two more objects for each waiting result. */
interface Spend {
  readonly model: string;
  readonly calls: number;
  readonly unpriced: number;
  readonly nanodollars: number;
  readonly next: Spend | undefined;
}

/** Counts rows and their spend, and remembers the names seen lately. It outlives a reload, as the counters do. */
export class ServiceStats {
  lastSpanAt: number | null = null;
  readonly services = new Set<string>();
  /** The keys that were charged lately, by budget name and then by hash. */
  readonly budgetKeys = new Map<string, Map<string, AccountKey>>();
  readonly #models = new Set<string>();
  readonly #host: Host;
  #hasRecovered = false;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Counts the rows that an earlier process left waiting as received by this one, so that received and done add up. */
  countRecovered(rows: number): void {
    if (!this.#hasRecovered) this.#host.counters.add('rows_received', {}, rows);
    this.#hasRecovered = true;
  }

  /** The counters change at the commit, as the number of waiting rows does, so that they add up at every scrape. */
  countRows(rows: readonly RowCount[]): Change {
    const done = { scored: 0, skipped: 0, failed: 0 };
    let received = 0;
    for (const { isResumed, outcome } of rows) {
      if (!isResumed) received++;
      if (outcome) done[outcome]++;
    }
    const { counters } = this.#host;
    return {
      writes: [],
      apply() {
        counters.add('rows_received', {}, received);
        for (const [outcome, count] of Object.entries(done)) counters.add('rows_done', { outcome }, count);
      },
    };
  }

  countTrace({ service, spend }: TraceCount): void {
    if (service !== null && this.services.size < MAX_SERVICES) this.services.add(service);
    for (let each = spend; each; each = each.next) this.#countSpend(each);
  }

  noteCharged(budget: string, key: AccountKey): void {
    const keys = this.budgetKeys.get(budget) ?? new Map<string, AccountKey>();
    keys.delete(key.hash);
    this.budgetKeys.set(budget, keys.set(key.hash, key));
    if (keys.size > MAX_KEYS) keys.delete(keys.keys().next().value as string);
  }

  #countSpend({ model: name, calls, unpriced, nanodollars }: Spend): void {
    const { counters } = this.#host;
    if (this.#models.size < MAX_MODELS && name.length <= MAX_MODEL_LENGTH) this.#models.add(name);
    const model = this.#models.has(name) ? name : 'other';
    if (calls > unpriced) counters.add('model_calls', { model, outcome: 'priced' }, calls - unpriced);
    if (unpriced > 0) counters.add('model_calls', { model, outcome: 'unpriced' }, unpriced);
    if (nanodollars > 0) counters.add('model_spend_usd', { model }, nanodollars / 1e9);
  }
}

export function traceCountOf(received: ReceivedTrace, row: Row, pipelines: Pipelines): TraceCount {
  const { label } = pipelines.masks;
  const { models, llm_calls, cost_usd, flags } = row;
  const service = row.service === null ? null : label(row.service);
  // Nearly every trace has one model and a known cost, so its row says enough and its calls need not be listed.
  if (models.length === 1 && cost_usd !== null && flags.length === 0) {
    const [model, nanodollars] = [label(models[0] as string), Math.round(cost_usd * 1e9)];
    return { service, spend: { model, calls: llm_calls, unpriced: 0, nanodollars, next: undefined } };
  }
  const expenses = flags.includes('not_llm') ? [] : pipelines.expensesOf(received);
  const spend = expenses.reduceRight<Spend | undefined>(
    (next, { spender, amounts: { calls, unpriced, nanodollars } }) => ({
      model: label(spender.model ?? 'unknown'),
      calls,
      unpriced,
      nanodollars,
      next,
    }),
    undefined,
  );
  return { service, spend };
}

export function outcomeOfRow({ run, decided, isWaiting, hasFailed }: RowProgress): RowCount['outcome'] {
  if (isWaiting) return undefined;
  if (hasFailed) return 'failed';
  let outcome = outcomeWith(run?.scores ?? [], 'skipped');
  for (const scores of decided.values()) outcome = outcomeWith(scores, outcome);
  return outcome;
}

function outcomeWith(scores: readonly Score[], soFar: RowCount['outcome']): RowCount['outcome'] {
  if (soFar === 'failed' || scores.some(({ status }) => status === 'error')) return 'failed';
  return scores.some(({ status }) => status === 'scored') ? 'scored' : soFar;
}
