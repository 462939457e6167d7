import { type Host, occasionalWarnings } from '../../component/host.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import { parseExactly, stringifyJson } from '../../lib/exact-json.js';
import { groupBy } from '../../lib/lists.js';
import type { CallRecord } from '../../model/call-record.js';
import type { Trace } from '../../model/span.js';
import type { Pipelines } from '../../pipelines/pipelines.js';
import { nextStanding, type Standing } from '../../pipelines/standing.js';
import { readJson } from '../../store/shared.js';
import { type FinishedTraces, STANDING } from '../assembly/finished-traces.js';
import { IdSet } from '../assembly/id-set.js';
import type { OpenTrace } from '../assembly/open-trace.js';
import { logDigest, type TraceRecord } from '../assembly/trace-record.js';
import { packCalls, unpackCalls } from '../commit/packed-calls.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Transaction } from '../commit/transaction.js';
import type { WaitingRows } from '../lanes/waiting-rows.js';

interface ReviserParts {
  readonly settings: Pick<ServiceSettings, 'assembly'>;
  readonly pipelines: Pipelines;
  readonly finished: FinishedTraces;
  readonly waitingRows: WaitingRows;
  readonly store: RetryingStore;
  readonly host: Host;
}

/** Prepares a reopened trace that has closed again for its next revision. */
export class Reviser {
  readonly #parts: ReviserParts;
  readonly #warn: ReturnType<typeof occasionalWarnings>;

  constructor(parts: ReviserParts) {
    this.#parts = parts;
    this.#warn = occasionalWarnings(parts.host);
  }

  /** Whether the trace has been revised so often that this revision is its last, and may pass nothing. */
  isOverLimit({ earlier, hasGrown }: OpenTrace): boolean {
    return hasGrown && (earlier?.revisions ?? 0) >= this.#parts.settings.assembly.max_revisions;
  }

  /**
   * Adds what the late spans change whatever the scores are: forwarding and the spend. Returns the standing with which
   * the revision begins, or undefined if the scores stay as they are.
   */
  async begin(
    open: OpenTrace,
    earlier: TraceRecord,
    trace: Trace,
    transaction: Transaction,
  ): Promise<Standing | undefined> {
    const { counters } = this.#parts.host;
    const isPartial = trace.cutBy?.includes('spans_expired') ?? false;
    // Without a record, a resend cannot be told from a new call.
    if (open.hasGrown)
      await transaction.addLate(trace, earlier.isBlank ? [] : this.#spendChanges(earlier, trace, isPartial));
    if (earlier.isFinal || earlier.standing === undefined) return undefined;
    if (isPartial)
      this.#warn(
        'spans_expired',
        `Trace ${trace.id} cannot be scored again in full, as its spans are no longer kept. Raise service.assembly.max_kept_size`,
      );
    const isNewlyRefused = open.contents?.refusal && !earlier.refusal;
    const cause = open.hasGrown ? 'late_spans' : isNewlyRefused ? 'refused' : 'parent_never_came';
    if (isPartial && cause === 'parent_never_came') {
      counters.add('dropped', { item: 'revision', reason: 'spans_expired' });
      return undefined;
    }
    counters.add('revisions', { cause });
    return nextStanding(await this.#takeStanding(trace.id, earlier.standing, earlier.ticket, transaction), isPartial);
  }

  /** Withdraws the passes of a trace whose late spans cannot be worked on, by a revision that has no span at all. */
  async withdrawPasses({ id }: OpenTrace, transaction: Transaction): Promise<void> {
    const { finished, pipelines } = this.#parts;
    const { record } = (await finished.recordsOf([id])).get(id) ?? {};
    if (!record?.standing || record.isFinal) return;
    const standing = nextStanding(await this.#takeStanding(id, record.standing, record.ticket, transaction), true);
    const trace: Trace = { id, spans: [], logs: [], cutBy: ['damaged', 'spans_expired'] };
    const closed = {
      trace,
      receivers: record.receivers,
      standing,
      closeInfo: { ending: 'crashes', waited: 0, spans: 0 },
    };
    await transaction.addResult(await pipelines.run([closed]), [closed]);
    await transaction.commit();
  }

  /** A row that waited for slow scores has told more since its record was written, and may still be waiting. */
  async #takeStanding(id: string, recorded: string, ticket: number | undefined, transaction: Transaction) {
    const { waitingRows, store } = this.#parts;
    const first = parseExactly(recorded) as Standing;
    if (ticket === undefined) return first;
    const waiting = await waitingRows.supersede(ticket, id);
    transaction.add(waiting?.change ?? { writes: [{ key: STANDING + id }] });
    return waiting?.standing ?? (await readJson<Standing>(store, STANDING + id)) ?? first;
  }

  /** The calls that the trace has gained, and withdrawals of those that it no longer has in that form. */
  #spendChanges(earlier: TraceRecord, trace: Trace, isPartial: boolean): CallRecord[] {
    const [spanIds, digests] = [IdSet.parse(earlier.spanIds), new Set(earlier.logs)];
    const spans = trace.spans.filter(({ spanId }) => spanIds.has(spanId));
    const logs = trace.logs.filter((each) => digests.has(logDigest(each)));
    const before = groupBy(this.#callsOf({ ...trace, spans, logs, rootId: earlier.root }), stringifyJson);
    const gained = this.#callsOf(trace).filter((call) => !before.get(stringifyJson(call))?.pop());
    const lost = [...before.values()].flat().map((call): CallRecord => ({ ...call, isWithdrawn: true }));
    // A parent's total would repeat the calls under it that are no longer kept.
    return [...gained, ...lost].filter(({ isTotal }) => !(isTotal && isPartial));
  }

  #callsOf(trace: Trace): CallRecord[] {
    const { pipelines } = this.#parts;
    const calls = trace.spans.length > 0 ? pipelines.preview(trace)?.calls : undefined;
    return unpackCalls(trace.id, packCalls(calls ?? [], pipelines.masks.label));
  }
}
