import type { Key } from '../budgets/accounts.js';
import { type Bill, billOf, difference, NO_BILL, withLate } from '../budgets/bill.js';
import type { Raised } from '../budgets/entries.js';
import { type Ledger, ledgerIn } from '../budgets/totals.js';
import type { Host } from '../component/host.js';
import type { Balance, Budget, Spending } from '../model/budget.js';
import type { Row } from '../model/row.js';
import { Draft } from '../store/draft.js';
import type { Change, State } from '../store/state.js';
import type { PipelineResult, Pipelines, ReceivedTrace } from './pipelines.js';
import type { Standings } from './progress.js';

export const CHARGED = 'charged/';

/** Kept for as long as the trace is remembered. */
interface Charged {
  /** By budget name. */
  readonly bills: Readonly<Record<string, Bill>>;
  /** Once it is closed: the spans that the bills account for. */
  readonly spanIds?: readonly string[];
}

const billIn = (bills: Charged['bills'], { name }: Budget) => (Object.hasOwn(bills, name) && bills[name]) || NO_BILL;

/**
 * The changes of one commit to budgets and pass rates. A trace is never charged a call at a time: its whole bill is
 * worked out again and the difference is posted, so a resend, a replay or a twin span adds nothing.
 */
export class Books {
  /** The keys that it has posted to, each with its budget's name. */
  readonly charged: [string, Key][] = [];
  readonly #draft: Draft;
  readonly #pipelines: Pipelines;
  readonly #host: Host;
  readonly #alerts: Raised[] = [];
  readonly #own: Ledger;
  readonly #common: Ledger;

  /** `shared` keeps the totals that other processes add to as well. */
  constructor(read: State['get'], pipelines: Pipelines, host: Host, shared?: Ledger) {
    this.#draft = new Draft(read);
    this.#own = ledgerIn(this.#draft, host.clock);
    this.#common = shared ?? this.#own;
    this.#pipelines = pipelines;
    this.#host = host;
  }

  async chargeOpen(received: ReceivedTrace): Promise<void> {
    await this.#charge(received, false);
  }

  /** Gives the traces with where their keys now stand, ready to be scored. */
  async chargeClosed<Closed extends ReceivedTrace>(batch: readonly Closed[]): Promise<readonly Closed[]> {
    if (this.#pipelines.budgets.length === 0) return batch;
    const charged: Closed[] = [];
    for (const received of batch) charged.push({ ...received, standings: await this.#charge(received, true) });
    return charged;
  }

  /** For spans that came after their trace was scored. */
  async chargeLate({ trace, receivers }: ReceivedTrace): Promise<void> {
    const stored = await this.#draft.get<Charged>(CHARGED + trace.id);
    const known = new Set(stored?.spanIds);
    const spans = trace.spans.filter(({ spanId }) => known.size < known.add(spanId).size);
    if (!stored?.spanIds || spans.length === 0) return;
    const bills = { ...stored.bills };
    for (const { id, budget, spending } of this.#pipelines.spendingOf(
      { trace: { ...trace, spans }, receivers },
      true,
    )) {
      const before = billIn(stored.bills, budget);
      const after = withLate(before, billOf(budget, spending));
      await this.#post(id, budget, before, after, trace.id);
      bills[budget.name] = after;
    }
    this.#draft.set(CHARGED + trace.id, { bills, spanIds: [...known] } satisfies Charged);
  }

  async chargeRow(row: Row): Promise<Standings> {
    const standings: Record<string, Balance[]> = {};
    for (const { id, budget, normalize } of this.#pipelines.budgets)
      await this.#close(
        id,
        budget,
        NO_BILL,
        normalize.spendingOfRow(normalize.adopt(row).row),
        row.trace_id,
        standings,
      );
    return standings;
  }

  async count({ tallies }: Pick<PipelineResult, 'tallies'>): Promise<void> {
    for (const { stage, watch, score } of tallies) {
      const { passed, timestamp, trace_id } = score;
      this.raise(await this.#common.enter({ stage, watch, score: { passed, timestamp, trace_id } }));
    }
  }

  raise(alerts: readonly Raised[]): void {
    this.#alerts.push(...alerts);
  }

  standing(...[budget, ...account]: Parameters<Ledger['standing']>): Promise<Balance> {
    return this.#ledgerOf(budget).standing(budget, ...account);
  }

  /** Commit the change together with the outcome, which holds the alerts. */
  finish(): { change: Change; outcome: PipelineResult } {
    for (const { alert } of this.#alerts) this.#host.counters.add('alerts', { name: alert.name });
    return { change: this.#draft.change(), outcome: this.#pipelines.announce(this.#alerts) };
  }

  async #charge(received: ReceivedTrace, isClosed: boolean): Promise<Standings> {
    const { trace } = received;
    const stored = await this.#draft.get<Charged>(CHARGED + trace.id);
    // An id that comes back after it was forgotten is a new trace.
    const earlier = stored?.spanIds ? {} : (stored?.bills ?? {});
    const bills: Record<string, Bill> = { ...earlier };
    const standings: Record<string, Balance[]> = {};
    for (const { id, budget, spending } of this.#pipelines.spendingOf(received, isClosed)) {
      const before = billIn(earlier, budget);
      const after = isClosed
        ? await this.#close(id, budget, before, spending, trace.id, standings)
        : billOf(budget, spending);
      if (!isClosed) await this.#post(id, budget, before, after, trace.id);
      bills[budget.name] = after;
    }
    const spanIds = isClosed ? trace.spans.map(({ spanId }) => spanId) : undefined;
    this.#draft.set(CHARGED + trace.id, { bills, ...(spanIds && { spanIds }) } satisfies Charged);
    return standings;
  }

  async #close(
    id: string,
    budget: Budget,
    before: Bill,
    spending: Spending,
    traceId: string | null,
    standings: Record<string, Balance[]>,
  ): Promise<Bill> {
    const bill = billOf(budget, spending);
    await this.#post(id, budget, before, bill, traceId);
    const covered = bill.items.filter(({ isCovered }) => isCovered);
    if (covered.length === 0) return bill;
    for (const { key, amounts } of covered)
      this.#host.counters.add('budget_calls', {
        budget: budget.name,
        outcome: key ? (amounts.unpriced ? 'unpriced' : 'charged') : 'no_key',
      });
    standings[id] = [];
    for (const { key, window, amounts } of difference(budget, NO_BILL, bill))
      standings[id].push(await this.standing(budget, key, window, amounts));
    return bill;
  }

  async #post(stage: string, budget: Budget, before: Bill, after: Bill, traceId: string | null): Promise<void> {
    for (const posting of difference(budget, before, after)) {
      if (Object.values(posting.amounts).every((amount) => amount === 0)) continue;
      this.charged.push([budget.name, posting.key]);
      this.raise(await this.#ledgerOf(budget).enter({ stage, budget, posting, traceId }));
    }
  }

  #ledgerOf({ isPerTrace }: Budget): Ledger {
    return isPerTrace ? this.#own : this.#common;
  }
}
