import type { Host } from '../component/host.js';
import { addIfNew } from '../lib/lists.js';
import type { Balance, Budget } from '../model/budget.js';
import type { Row } from '../model/row.js';
import type { Pipelines, ReceivedTrace } from '../pipelines/pipelines.js';
import type { Balances } from '../pipelines/progress.js';
import type { CountedScore, PipelineResult } from '../pipelines/result.js';
import { Draft } from '../store/draft.js';
import type { Change, State } from '../store/state.js';
import { type AccountKey, ZERO } from './accounts.js';
import { type Bill, type BillItem, billOf, difference, NO_BILL, standingAlone, withLate } from './bill.js';
import type { Claims } from './claims.js';
import type { RaisedAlert } from './ledger-entry.js';
import { type Revision, withShares } from './shares.js';
import { localTotals, type Totals } from './totals.js';

export const CHARGED = 'charged/';

/** What one trace has been charged. It is stored for as long as the trace is remembered. */
interface TraceCharges {
  /** By budget name. */
  readonly bills: Readonly<Record<string, Bill>>;
  /** Set once the trace is closed: the spans that the bills account for. */
  readonly spanIds?: readonly string[];
  /** Set if damage to storage lost the bills, so that any call may have been charged already. */
  readonly isLost?: true;
}

const billIn = (bills: TraceCharges['bills'], { name }: Budget) =>
  (Object.hasOwn(bills, name) && bills[name]) || NO_BILL;

function outcomeOf({ key, amounts, share }: BillItem): string {
  if (!key) return 'no_key';
  if (share?.amounts.calls === 0) return 'duplicate';
  return (share?.fullest ?? amounts).unpriced ? 'unpriced' : 'charged';
}

/**
 * One transaction's changes to budgets and pass rates. A trace is never charged call by call. Its whole bill is worked
 * out again and only the difference is posted, so a resend, a replay or a duplicate span adds nothing.
 */
export class Ledger {
  /** The keys that were posted to, each with its budget's name. */
  readonly charged: [string, AccountKey][] = [];
  readonly #draft: Draft;
  readonly #pipelines: Pipelines;
  readonly #host: Host;
  readonly #alerts: RaisedAlert[] = [];
  readonly #local: Totals;
  readonly #shared: Totals;
  readonly #claims: Claims;

  /** `shared` holds the totals that other processes add to as well. Without it, every total is local. */
  constructor(read: State['get'], pipelines: Pipelines, host: Host, claims: Claims, shared?: Totals) {
    this.#claims = claims;
    this.#draft = new Draft(read);
    this.#local = localTotals(this.#draft, host.clock);
    this.#shared = shared ?? this.#local;
    this.#pipelines = pipelines;
    this.#host = host;
  }

  async chargeOpen(batch: readonly ReceivedTrace[]): Promise<void> {
    await this.#charge(batch, false);
  }

  /** Returns the traces with the balances of their accounts, ready to be scored. */
  async chargeClosed<Closed extends ReceivedTrace>(batch: readonly Closed[]): Promise<readonly Closed[]> {
    if (this.#pipelines.budgets.length === 0) return batch;
    const balances = await this.#charge(batch, true);
    return batch.map((received, index) => ({ ...received, balances: balances[index] }));
  }

  /** Charges spans that arrived after their trace was scored. */
  async chargeLate({ trace, receivers }: ReceivedTrace): Promise<void> {
    const stored = await this.#draft.get<TraceCharges>(CHARGED + trace.id);
    const known = new Set(stored?.spanIds);
    const spans = trace.spans.filter(({ spanId }) => addIfNew(known, spanId));
    if (!stored?.spanIds || spans.length === 0) return;
    const bills = { ...stored.bills };
    const late = { trace: { ...trace, spans }, receivers };
    for (const { id, budget, spending } of this.#pipelines.spendingOf(late, true)) {
      const before = billIn(stored.bills, budget);
      const revision = { budget, before, after: withLate(before, billOf(budget, spending)) };
      const [after = NO_BILL] = await withShares([revision], this.#claims, false);
      await this.#post(id, budget, before, after, trace.id, stored.isLost);
      bills[budget.name] = after;
    }
    this.#draft.set(CHARGED + trace.id, { ...stored, bills, spanIds: [...known] } satisfies TraceCharges);
  }

  /** Charges a row of a dataset. */
  async chargeRow(row: Row): Promise<Balances> {
    const balances: Record<string, Balance[]> = {};
    for (const { id, budget, normalize } of this.#pipelines.budgets) {
      const bill = billOf(budget, normalize.spendingOfRow(normalize.adopt(row).row));
      await this.#post(id, budget, NO_BILL, bill, row.trace_id);
      await this.#closeBill(id, budget, bill, balances);
    }
    return balances;
  }

  async countScores(counted: readonly CountedScore[]): Promise<void> {
    for (const { processorId, rule, score } of counted) {
      const { passed, timestamp, trace_id } = score;
      this.raise(await this.#shared.add({ stage: processorId, watch: rule, score: { passed, timestamp, trace_id } }));
    }
  }

  raise(alerts: readonly RaisedAlert[]): void {
    this.#alerts.push(...alerts);
  }

  balance(...[budget, ...account]: Parameters<Totals['balance']>): Promise<Balance> {
    return this.#totalsOf(budget).balance(budget, ...account);
  }

  /** The change and the alerts must be committed in one transaction. */
  finish(): { change: Change; alerts: PipelineResult } {
    for (const { alert } of this.#alerts) this.#host.counters.add('alerts', { name: alert.name });
    return { change: this.#draft.change(), alerts: this.#pipelines.routeAlerts(this.#alerts) };
  }

  /** Returns each trace's balances. The calls of the whole batch are claimed at once, as that may need the network. */
  async #charge(batch: readonly ReceivedTrace[], isClosed: boolean): Promise<Balances[]> {
    const traces = [];
    for (const received of batch) {
      const stored = await this.#draft.get<TraceCharges>(CHARGED + received.trace.id);
      // If the stored trace is closed, its id has been reused after `assembly.remember`, and this is a new trace.
      const earlier = stored?.spanIds ? {} : (stored?.bills ?? {});
      const revisions = this.#pipelines.spendingOf(received, isClosed).map(({ id, budget, spending }) => {
        return { id, budget, before: billIn(earlier, budget), after: billOf(budget, spending) };
      });
      traces.push({ trace: received.trace, earlier, revisions, isLost: stored?.isLost });
    }
    const all = traces.flatMap(({ revisions }): Revision[] => revisions);
    const settled = (await withShares(all, this.#claims, isClosed)).values();

    const balancesOfAll: Balances[] = [];
    for (const { trace, earlier, revisions, isLost } of traces) {
      const bills: Record<string, Bill> = { ...earlier };
      const balances: Record<string, Balance[]> = {};
      for (const { id, budget, before } of revisions) {
        const bill = settled.next().value as Bill;
        await this.#post(id, budget, before, bill, trace.id, isLost);
        if (isClosed) await this.#closeBill(id, budget, bill, balances);
        bills[budget.name] = bill;
      }
      const spanIds = isClosed ? trace.spans.map(({ spanId }) => spanId) : undefined;
      this.#draft.set(CHARGED + trace.id, { bills, ...(spanIds && { spanIds }) } satisfies TraceCharges);
      balancesOfAll.push(balances);
    }
    return balancesOfAll;
  }

  /** Counts the calls of a final bill, and puts the balances of its accounts in `balances`. */
  async #closeBill(id: string, budget: Budget, bill: Bill, balances: Record<string, Balance[]>): Promise<void> {
    const covered = bill.items.filter(({ isCovered }) => isCovered);
    if (covered.length === 0) return;
    for (const item of covered) {
      const outcome = outcomeOf(item);
      this.#host.counters.add('budget_calls', { budget: budget.name, outcome });
    }
    balances[id] = [];
    for (const { key, window, amounts } of difference(budget, NO_BILL, standingAlone(bill)))
      balances[id].push(await this.balance(budget, key, window, amounts));
  }

  async #post(
    stage: string,
    budget: Budget,
    before: Bill,
    after: Bill,
    traceId: string | null,
    isLost?: true,
  ): Promise<void> {
    for (const due of difference(budget, before, after)) {
      if (Object.values(due.amounts).every((amount) => amount === 0)) continue;
      const posting = isLost ? { ...due, amounts: ZERO, isLost } : due;
      this.charged.push([budget.name, posting.key]);
      this.raise(await this.#totalsOf(budget).add({ stage, budget, posting, traceId }));
    }
  }

  #totalsOf({ isPerTrace }: Budget): Totals {
    return isPerTrace ? this.#local : this.#shared;
  }
}
