import type { AccountKey } from '../../budgets/accounts.js';
import type { Host } from '../../component/host.js';
import { amountsOf, type CallRecord } from '../../model/call-record.js';
import type { Run } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import type { Pipelines } from '../../pipelines/pipelines.js';
import type { RowProgress } from '../../pipelines/progress.js';
import type { Change } from '../../store/state.js';
import { type PackedCalls, packCalls } from '../commit/packed-calls.js';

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
export interface TraceCount extends PackedCalls {
  readonly service: string | null;
}

interface Spend {
  priced: number;
  unpriced: number;
  nanodollars: number;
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

  noteService(service: string | null): void {
    if (service !== null && this.services.size < MAX_SERVICES) this.services.add(service);
  }

  /** Adds calls to the spend, less the `surplus` records. Those may have been counted earlier, so a sum can go down. */
  countSpend(calls: readonly CallRecord[], surplus: readonly CallRecord[]): void {
    const byModel = new Map<string, Spend>();
    const add = (call: CallRecord, sign: number) => {
      const model = this.#labelOf(call.model ?? 'unknown');
      const spend = byModel.get(model) ?? { priced: 0, unpriced: 0, nanodollars: 0 };
      const { calls, unpriced, nanodollars } = amountsOf(call);
      spend.priced += sign * Math.max(0, calls - unpriced);
      spend.unpriced += sign * unpriced;
      spend.nanodollars += sign * nanodollars;
      byModel.set(model, spend);
    };
    for (const call of calls) add(call, 1);
    for (const call of surplus) add(call, -1);
    const { counters } = this.#host;
    for (const [model, { priced, unpriced, nanodollars }] of byModel) {
      if (priced !== 0) counters.add('model_calls', { model, outcome: 'priced' }, priced);
      if (unpriced !== 0) counters.add('model_calls', { model, outcome: 'unpriced' }, unpriced);
      if (nanodollars !== 0) counters.add('model_spend_usd', { model }, nanodollars / 1e9);
    }
  }

  noteCharged(budget: string, key: AccountKey): void {
    const keys = this.budgetKeys.get(budget) ?? new Map<string, AccountKey>();
    keys.delete(key.hash);
    this.budgetKeys.set(budget, keys.set(key.hash, key));
    if (keys.size > MAX_KEYS) keys.delete(keys.keys().next().value as string);
  }

  #labelOf(model: string): string {
    if (this.#models.size < MAX_MODELS && model.length <= MAX_MODEL_LENGTH) this.#models.add(model);
    return this.#models.has(model) ? model : 'other';
  }
}

export function traceCountOf({ row, calls = [] }: Run, { masks: { label } }: Pipelines): TraceCount {
  const { names, numbers } = packCalls(calls, label);
  return { service: row.service === null ? null : label(row.service), names, numbers };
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
