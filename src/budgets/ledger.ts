import type { Host } from '../component/host.js';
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

const isLate = ({ marks }: BillItem, known: ReadonlySet<string>) => marks?.spanIds.every((id) => !known.has(id));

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

  /** Charges a row of a dataset. */
  async chargeRow(row: Row): Promise<Balances> {
    const balances: Record<string, Balance[]> = {};
    for (const { id, budget, normalize } of this.#pipelines.budgets) {
      const bill = billOf(budget, normalize.spendingOfRow(normalize.adopt(row).row));
      await this.#post(id, budget, NO_BILL, bill, row.trace_id);
      this.#countCalls(budget, bill.items);
      await this.#closeBill(id, budget, bill, balances);
    }
    return balances;
  }

  async countScores(counted: readonly CountedScore[]): Promise<void> {
    for (const { processorId, rule, score, replaces } of counted) {
      const { passed, timestamp, trace_id } = score;
      const sample = { passed, timestamp, trace_id, replaces };
      this.raise(await this.#shared.add({ stage: processorId, watch: rule, score: sample }));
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
    for (const received of batch) traces.push(await this.#billAgain(received, isClosed));
    const all = traces.flatMap(({ revisions }): Revision[] => revisions);
    const settled = (await withShares(all, this.#claims, isClosed)).values();

    const balancesOfAll: Balances[] = [];
    for (const { trace, earlier, revisions, spanIds, known, isLost } of traces) {
      const bills: Record<string, Bill> = { ...earlier };
      const balances: Record<string, Balance[]> = {};
      for (const { id, budget, before } of revisions) {
        const bill = settled.next().value as Bill;
        await this.#post(id, budget, before, bill, trace.id, isLost);
        if (spanIds) this.#countCalls(budget, known ? bill.items.filter((item) => isLate(item, known)) : bill.items);
        if (isClosed) await this.#closeBill(id, budget, bill, balances);
        bills[budget.name] = bill;
      }
      this.#draft.set(CHARGED + trace.id, { bills, ...(spanIds && { spanIds }) } satisfies TraceCharges);
      balancesOfAll.push(balances);
    }
    return balancesOfAll;
  }

  /** Works out a trace's bills. `known` is set for a reopened trace: the spans that its stored bills account for. */
  async #billAgain(received: ReceivedTrace, isClosed: boolean) {
    const { trace, isReopened = false } = received;
    const stored = await this.#draft.get<TraceCharges>(CHARGED + trace.id);
    // If the stored trace is closed and this one is not reopened, its id has been reused after `assembly.remember`.
    const earlier = stored?.spanIds && !isReopened ? {} : (stored?.bills ?? {});
    const known = isReopened ? new Set(stored?.spanIds) : undefined;
    const unknown = known ? trace.spans.filter(({ spanId }) => !known.has(spanId)) : trace.spans;
    const isLost = stored?.isLost;
    const isPartial = trace.cutBy?.includes('spans_expired');
    // A trace that was set aside has no final bill to add to, and its spans may be what crashed the process.
    if (isPartial && !stored?.spanIds) return { trace, earlier, revisions: [], spanIds: undefined, known, isLost };
    // A reopened trace has had its final bill, which holds more than the bill of an open one.
    const isFinal = isClosed || isReopened;
    const billed = isPartial ? { ...received, trace: { ...trace, spans: unknown } } : received;
    const revisions = this.#pipelines.spendingOf(billed, isFinal).map(({ id, budget, spending }) => {
      const [before, bill] = [billIn(earlier, budget), billOf(budget, spending)];
      return { id, budget, before, after: isPartial ? withLate(before, bill) : bill };
    });
    const spanIds = isFinal ? [...(known ?? []), ...unknown.map(({ spanId }) => spanId)] : undefined;
    return { trace, earlier, revisions, spanIds, known, isLost };
  }

  #countCalls({ name }: Budget, items: readonly BillItem[]): void {
    for (const item of items)
      if (item.isCovered) this.#host.counters.add('budget_calls', { budget: name, outcome: outcomeOf(item) });
  }

  /** Puts the balances of a final bill's accounts in `balances`. */
  async #closeBill(id: string, budget: Budget, bill: Bill, balances: Record<string, Balance[]>): Promise<void> {
    if (!bill.items.some(({ isCovered }) => isCovered)) return;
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
