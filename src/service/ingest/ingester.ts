import type { AcceptResult, Decoded, Payload } from '../../component/receiver.js';
import { formatDuration } from '../../component/settings.js';
import { messageOf } from '../../lib/errors.js';
import type { Telemetry } from '../../model/span.js';
import { decode } from '../../otlp/decode.js';
import type { WalLocation, WalRecord } from '../../store/wal.js';
import { splitByTrace } from '../assembly/fragments.js';
import type { OpenTrace } from '../assembly/open-trace.js';
import type { KeptRequest } from '../assembly/span-buffer.js';
import { decodeParked, PARKED } from '../assembly/spilled.js';
import { readCheckpoint } from '../stored-checkpoint.js';
import type { Workspace } from '../workspace.js';
import { countArrival, itemOf } from './counts.js';

/** Memory for requests that are waiting for the disk. One request is always let in, however large. */
export const MAX_PENDING_BYTES = 64 * 2 ** 20;
/** What a decoded span takes beyond its bytes on the wire. */
const ITEM_OVERHEAD_BYTES = 600;

type Dropped = Record<'late' | 'duplicate' | 'trace_limit', number>;

function inMemory({ bytes, spans, logs }: Decoded): number {
  return bytes + ITEM_OVERHEAD_BYTES * (spans.length + logs.length);
}

/** Takes requests into the log, and from the log into assembly: as they arrive, and again after a restart. */
export class IntakeDesk {
  /** Told of the traces that each request has added to. */
  onGrown = (_traces: readonly OpenTrace[]) => {};
  readonly #space: Workspace;
  /** Accepted but not yet in assembly, oldest first. */
  readonly #pending = new Set<{ readonly receivedAt: number }>();
  #pendingBytes = 0;
  /** Requests enter assembly one at a time, in log order, so that a replay makes the same decisions. */
  #turn: Promise<unknown> = Promise.resolve();
  #hasGreeted = false;
  /** All that others had appended to the log by this time is in assembly. */
  #caughtUpAt = Infinity;
  /** Everything in the log before this position is in assembly. */
  readThrough = 0;

  constructor(space: Workspace) {
    this.#space = space;
  }

  get isBacklogged(): boolean {
    return this.#pendingBytes >= MAX_PENDING_BYTES;
  }

  /** The time up to which assembly has heard everything. A slow disk must not pass for a silent sender. */
  heardUntil(): number {
    const [oldest] = this.#pending;
    return Math.min(oldest?.receivedAt ?? this.#space.uptime.now(), this.#caughtUpAt);
  }

  async recover(): Promise<void> {
    const { storage, uptime, assembly, keeper, uncharged, host } = this.#space;
    const checkpoint = await readCheckpoint(storage.state);
    uptime.resumeFrom(checkpoint.uptime);
    this.readThrough = checkpoint.position;

    for await (const { key, value } of storage.state.scan(PARKED)) {
      const share = decodeParked(value);
      const { trace } = assembly.add(share.traceId, share, uptime.now());
      trace.overLimit ||= share.overLimit;
      keeper.keepParked(trace, key, value.length);
      uncharged.noteGrown(trace);
    }
    // Whoever appends to a log of its own counts the drops as it does so.
    await this.#readLog(storage.wal.isShared ? (checkpoint.read ?? 0) : Infinity);
    assembly.restartWaits(uptime.now());
    if (storage.wal.isShared) this.#caughtUpAt = uptime.now();
    if (assembly.size > 0)
      host.log.info({ traces: assembly.size }, `Recovered ${assembly.size} open trace(s) from storage`);
  }

  /** Takes in what other processes have appended to the log. `pace` is awaited after each request. */
  async catchUp(pace: () => Promise<void>): Promise<void> {
    const now = this.#space.uptime.now();
    await this.#readLog(0, pace);
    this.#caughtUpAt = now;
  }

  async accept(receiver: string, payload: Payload, decoded: Decoded): Promise<AcceptResult> {
    const { assembly, settings } = this.#space;
    const shares = splitByTrace(decoded);
    if (assembly.size >= settings.limits.max_open_traces && [...shares.keys()].some((id) => !assembly.has(id))) {
      return { status: 'busy', reason: 'too many traces are open (service.limits.max_open_traces)' };
    }

    let dropped: Dropped = { late: 0, duplicate: 0, trace_limit: 0 };
    try {
      if (shares.size > 0) dropped = await this.#store(receiver, payload, decoded, shares);
    } catch (error) {
      return { status: 'busy', reason: `the request could not be stored: ${messageOf(error)}` };
    }

    countArrival(this.#space, payload, decoded, shares);
    this.#countDrops(payload, dropped);
    if (dropped.trace_limit === 0) return { status: 'accepted', rejected: 0 };
    const reason = 'a trace is over service.limits.max_spans_per_trace or max_trace_size';
    return { status: 'accepted', rejected: dropped.trace_limit, reason };
  }

  /** Resolves once every request under way has been answered. */
  async drain(): Promise<void> {
    await this.#turn;
  }

  /** The records before `newFrom` have been through assembly before. */
  async #readLog(newFrom: number, pace?: () => Promise<void>): Promise<void> {
    const { storage, host } = this.#space;
    let damaged = 0;
    const onDamage = (bytes: number) => {
      damaged += bytes;
    };
    for await (const record of storage.wal.replay(this.readThrough, onDamage)) {
      const decoded = await decode(record).catch(() => onDamage(record.end - record.position));
      if (decoded) await this.#takeRecord(record, decoded, record.position < newFrom);
      this.readThrough = record.end;
      await pace?.();
    }
    if (damaged === 0) return;
    host.counters.add('dropped', { item: 'log_byte', reason: 'damaged' }, damaged);
    host.log.warn(
      { bytes: damaged },
      `Skipped ${damaged} unreadable bytes of the intake log. After a crash this is a write that was never acknowledged; otherwise, check the disk`,
    );
  }

  async #takeRecord(record: WalRecord & WalLocation, decoded: Decoded, isReplay: boolean): Promise<void> {
    const { uptime } = this.#space;
    if (record.receivedAt !== undefined) uptime.resumeFrom(record.receivedAt);
    const { position, end, receiver, receivedAt = uptime.now() } = record;
    const request = { position, end, receiver, receivedAt, bytes: inMemory(decoded) };
    const { dropped } = await this.#assemble(request, splitByTrace(decoded), { isReplay });
    if (!isReplay) this.#countDrops(record, dropped);
  }

  #countDrops(payload: Payload, dropped: Dropped): void {
    if (dropped.late + dropped.duplicate + dropped.trace_limit === 0) return;
    for (const [reason, count] of Object.entries(dropped))
      if (count > 0) this.#space.host.counters.add('dropped', { item: itemOf(payload), reason }, count);
    if (dropped.late === 0) return;
    this.#space.warn(
      'late',
      `${dropped.late} item(s) came for a trace that was already scored, and are left out of it. Unless they were resends, raise service.assembly.quiet or set root_when`,
    );
  }

  #store(
    receiver: string,
    payload: Payload,
    decoded: Decoded,
    shares: ReadonlyMap<string, Telemetry>,
  ): Promise<Dropped> {
    const bytes = inMemory(decoded);
    const receivedAt = this.#space.uptime.now();
    const request = { receivedAt };
    this.#pending.add(request);
    this.#pendingBytes += bytes;
    const { signal, format, compression, body } = payload;
    const appended = this.#space.storage.wal.append({ signal, format, compression, body, receiver, receivedAt });
    // It is awaited only when its turn comes, which may be after it has failed.
    appended.catch(() => {});
    const stored = this.#turn
      .then(async () => {
        const { position, end } = await appended;
        const { dropped, first } = await this.#assemble(
          { position, end, receiver, receivedAt, bytes },
          shares,
          decoded,
        );
        if (first && !this.#hasGreeted) this.#greet(first);
        return dropped;
      })
      .finally(() => {
        this.#pending.delete(request);
        this.#pendingBytes -= bytes;
      });
    this.#turn = stored.catch(() => {});
    return stored;
  }

  async #assemble(
    request: KeptRequest,
    shares: ReadonlyMap<string, Telemetry>,
    { isReplay, free }: { readonly isReplay?: boolean; readonly free?: Decoded['free'] },
  ): Promise<{ dropped: Dropped; first?: OpenTrace }> {
    const { assembly, finished, keeper, late } = this.#space;
    const doubtful = this.#maybeFinished(shares);
    let finishedIds: Set<string> | undefined;
    if (doubtful.length > 0) {
      const wereOpen = [...shares.keys()].filter((id) => assembly.has(id));
      finishedIds = await finished.among(doubtful, request);
      // A trace can also have been finished while the store was being asked about the others.
      for (const id of wereOpen) if (!assembly.has(id)) finishedIds.add(id);
    }
    const { dropped, grown, tooLate } = this.#distribute(request, shares, finishedIds, isReplay);
    keeper.keep(request, shares, grown, free);
    this.onGrown(grown);
    late.note(request, tooLate);
    this.readThrough = request.end;
    return { dropped, first: grown[0] };
  }

  #maybeFinished(shares: ReadonlyMap<string, Telemetry>): string[] {
    const { assembly, finished } = this.#space;
    const ids: string[] = [];
    for (const id of shares.keys()) if (finished.mayHave(id) && !assembly.has(id)) ids.push(id);
    return ids;
  }

  /** Gives each share to its trace, unless that is finished. */
  #distribute(
    { receiver, receivedAt, bytes }: KeptRequest,
    shares: ReadonlyMap<string, Telemetry>,
    finishedIds: ReadonlySet<string> | undefined,
    isReplay: boolean | undefined,
  ): { dropped: Dropped; grown: OpenTrace[]; tooLate: string[] } {
    const { assembly, history, uncharged, uptime } = this.#space;
    const dropped: Dropped = { late: 0, duplicate: 0, trace_limit: 0 };
    const grown: OpenTrace[] = [];
    const tooLate: string[] = [];
    const now = uptime.now();
    let items = 0;
    for (const { spans, logs } of shares.values()) items += spans.length + logs.length;
    for (const [id, { spans, logs }] of shares) {
      const count = spans.length + logs.length;
      if (finishedIds?.has(id)) {
        dropped.late += count;
        // A replay meets the very spans that a finished trace was made of.
        if (!isReplay) history.noteLate(id, count);
        if (spans.length > 0) tooLate.push(id);
        continue;
      }
      const arrival = { spans, logs, receiver, receivedAt, bytes: (bytes * count) / items };
      const { trace, duplicates, overLimit } = assembly.add(id, arrival, now);
      dropped.duplicate += duplicates;
      dropped.trace_limit += overLimit;
      if (duplicates === count) continue;
      grown.push(trace);
      uncharged.noteGrown(trace);
    }
    return { dropped, grown, tooLate };
  }

  /** Scores take seconds or minutes to appear, and a newcomer should not have to wonder whether anything arrived. */
  #greet(trace: OpenTrace): void {
    const { assembly, settings, host } = this.#space;
    const { quiet, rootless_quiet, tool_quiet } = settings.assembly;
    this.#hasGreeted = true;
    const waiting = assembly.hasRoot(trace)
      ? `Its root span is in: waiting ${formatDuration(quiet)} for any stragglers, then scoring it`
      : `Waiting for its root span, which is sent when the run ends. Without one it is scored after ${formatDuration(rootless_quiet)} of quiet (${formatDuration(tool_quiet)} if a tool is running)`;
    host.log.info(
      { trace_id: trace.id },
      `First trace received: ${trace.id}, ${trace.spanIds.size} span(s) so far. ${waiting}`,
    );
  }
}
