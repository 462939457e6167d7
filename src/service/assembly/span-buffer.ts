import type { Decoded } from '../../component/receiver.js';
import { appended } from '../../lib/lists.js';
import type { Telemetry } from '../../model/span.js';
import { decode } from '../../otlp/decode.js';
import type { Change } from '../../store/state.js';
import type { Storage } from '../../store/storage.js';
import type { WalLocation } from '../../store/wal.js';
import { joinFragments, splitByTrace } from './fragments.js';
import type { OpenTrace } from './open-trace.js';
import { decodeParked, encodeParked, parkedKey, positionIn } from './spilled.js';

/** A request in the intake log that open traces still need. */
export interface KeptRequest extends WalLocation {
  readonly receiver: string;
  readonly receivedAt: number;
  /** Its size in memory. */
  readonly bytes: number;
}

type Shares = ReadonlyMap<string, Telemetry>;

interface Kept extends KeptRequest {
  /** Those that it has spans of, and how many of them are still held. */
  readonly traces: readonly OpenTrace[];
  held: number;
  /** How many of those are likely to want their spans again. */
  wanted: number;
  /** Absent when memory was tight, or none does: the request is then read from the log again. */
  shares: Shares | undefined;
  /** Absent once its spans have been lent for longer than `atHand` lends them: the garbage collector knows best then. */
  free: Decoded['free'];
}

interface Parked {
  readonly position: number;
  readonly bytes: number;
}

interface Holdings {
  /** Oldest first, and all older than `requests`. */
  parked: Parked[];
  requests: Kept[];
  /** The requests up to this position have been told that the trace can do without them. */
  sparedThrough: number;
}

export interface KeeperChange extends Change {
  /** The oldest request that will still be needed once the change is applied. */
  oldestLeft(): KeptRequest | undefined;
}

/** The most that one pass reads back from disk. */
const READ_BUDGET_BYTES = 16 * 2 ** 20;
/** Parking makes several copies of what it takes. */
const PARK_BUDGET_BYTES = 4 * 2 ** 20;

/** Its lists are shared, and safe because `appended` never adds to an empty one. */
const NOTHING: Readonly<Holdings> = { parked: [], requests: [], sparedThrough: -1 };

const isHeld = (trace: OpenTrace) => trace.holdings !== undefined;
/** Looking must not make a finished trace held again. */
const holdingsOf = (trace: OpenTrace) => (trace.holdings ?? NOTHING) as Readonly<Holdings>;

function lend(request: Kept): Shares | undefined {
  request.free = undefined;
  return request.shares;
}

function hold(trace: OpenTrace): Holdings {
  trace.holdings ??= { ...NOTHING };
  return trace.holdings as Holdings;
}

/**
 * Where the spans of open traces are. A request stays decoded in memory while there is room, and otherwise only in the
 * intake log. Once it is old, the shares that are still open are parked in the state store, so that one long run pins
 * neither a request's memory nor a segment of the log.
 */
export class SpanKeeper {
  readonly #storage: Storage;
  readonly #memoryLimit: () => number;
  /** In log order. */
  readonly #requests = new Set<Kept>();
  /** What was read back lately, oldest first. Traces share requests, so the next pass is likely to want some of it. */
  readonly #lastRead = new Map<Kept, Shares>();
  memoryBytes = 0;
  /** What the requests would take if all were in memory. */
  requestBytes = 0;
  parkedBytes = 0;

  /** The limit is asked each time, since the engines of one process share the memory. */
  constructor(storage: Storage, memoryLimit: () => number) {
    this.#storage = storage;
    this.#memoryLimit = memoryLimit;
  }

  keep(request: KeptRequest, shares: Shares, traces: readonly OpenTrace[], free: Decoded['free']): void {
    if (traces.length === 0) return;
    const { position, end, receiver, receivedAt, bytes } = request;
    const fits = this.memoryBytes + bytes <= this.#memoryLimit();
    const held = traces.length;
    const kept: Kept = {
      position,
      end,
      receiver,
      receivedAt,
      bytes,
      traces,
      held,
      wanted: held,
      shares: fits ? shares : undefined,
      free: fits ? free : undefined,
    };
    this.requestBytes += bytes;
    if (fits) this.memoryBytes += request.bytes;
    this.#requests.add(kept);
    const alone = [kept];
    for (const trace of traces) {
      const holdings = hold(trace);
      holdings.requests = holdings.requests.length === 0 ? alone : appended(holdings.requests, kept);
    }
  }

  keepParked(trace: OpenTrace, key: string, bytes: number): void {
    const holdings = hold(trace);
    holdings.parked = appended(holdings.parked, { position: positionIn(key), bytes });
    this.parkedBytes += bytes;
  }

  /** Says of each trace in turn whether it still fits one pass. The first always does. */
  readBudget({ countsSpared }: { readonly countsSpared: boolean }): (trace: OpenTrace) => boolean {
    const counted = new Set<Kept>();
    let bytes = 0;
    return (trace) => {
      if (bytes >= READ_BUDGET_BYTES) return false;
      const { parked, requests, sparedThrough } = holdingsOf(trace);
      if (!countsSpared && requests.at(-1)?.position === sparedThrough) return true;
      for (const share of parked) bytes += share.bytes;
      for (const request of requests)
        if (!request.shares && counted.size < counted.add(request).size) bytes += request.bytes;
      return true;
    };
  }

  /** A trace's spans and log records, if none of them has to be read from disk. They are lent until it is spared. */
  atHand(trace: OpenTrace): Telemetry | undefined {
    const { parked, requests } = holdingsOf(trace);
    if (parked.length > 0) return undefined;
    const shares: Telemetry[] = [];
    for (const request of requests) {
      const share = request.shares?.get(trace.id);
      if (!share) return undefined;
      shares.push(share);
    }
    return joinFragments(trace, shares);
  }

  /** Says that a trace is unlikely to want the spans that it has so far. They stay in the log in case it does. */
  spare(trace: OpenTrace): void {
    if (!isHeld(trace)) return;
    const holdings = hold(trace);
    for (const request of holdings.requests) {
      if (request.position <= holdings.sparedThrough) continue;
      holdings.sparedThrough = request.position;
      if (--request.wanted === 0) this.#unload(request);
    }
  }

  /** Each trace's spans and log records, less any whose record on disk is damaged. */
  async gather(traces: readonly OpenTrace[]): Promise<Telemetry[]> {
    const reread = await this.#readBack(traces);
    const gathered: Telemetry[] = [];
    for (const trace of traces) {
      const { parked, requests } = holdingsOf(trace);
      const keys = parked.map(({ position }) => parkedKey(position, trace.id));
      const stored = keys.length === 0 ? [] : await this.#storage.state.get(keys);
      const shares: Telemetry[] = [];
      for (const value of stored) if (value) shares.push(decodeParked(value));
      for (const request of requests) {
        const all = lend(request) ?? reread.get(request) ?? (await this.reread(request));
        const share = all.get(trace.id);
        if (share) shares.push(share);
      }
      gathered.push(joinFragments(trace, shares));
    }
    return gathered;
  }

  release(traces: readonly OpenTrace[]): KeeperChange {
    const parked: { key: string; bytes: number }[] = [];
    for (const trace of traces)
      for (const { position, bytes } of holdingsOf(trace).parked)
        parked.push({ key: parkedKey(position, trace.id), bytes });
    const released = new Set(traces);
    return {
      oldestLeft: () =>
        this.#oldest((request) => request.traces.some((trace) => isHeld(trace) && !released.has(trace))),
      writes: parked.map(({ key }) => ({ key })),
      apply: () => {
        for (const { bytes } of parked) this.parkedBytes -= bytes;
        this.#forget(traces);
      },
    };
  }

  /** Copies out the oldest requests received before `time`. */
  async park(time: number): Promise<KeeperChange> {
    const parked: { request: Kept; trace: OpenTrace; key: string; value: Buffer }[] = [];
    const old: Kept[] = [];
    let bytes = 0;
    for (const request of this.#requests) {
      if (request.receivedAt >= time || bytes >= PARK_BUDGET_BYTES) break;
      bytes += request.bytes;
      old.push(request);
    }
    for (const [request, shares] of await this.#sharesOf(old)) {
      const { receiver, receivedAt } = request;
      for (const trace of request.traces.filter(isHeld)) {
        const { spans = [], logs = [] } = shares.get(trace.id) ?? {};
        const share = { spans: spans.filter(({ spanId }) => trace.spanIds.has(spanId)), logs };
        const value = encodeParked({ traceId: trace.id, receiver, receivedAt, overLimit: trace.overLimit }, share);
        parked.push({ request, trace, key: parkedKey(request.position, trace.id), value });
      }
    }
    return {
      oldestLeft: () => this.#oldest(({ position }) => position > (parked.at(-1)?.request.position ?? -1)),
      writes: parked.map(({ key, value }) => ({ key, value })),
      apply: () => {
        for (const { request, trace, key, value } of parked) {
          const holdings = hold(trace);
          holdings.requests = holdings.requests.slice(1);
          this.keepParked(trace, key, value.length);
          this.#drop(request);
        }
      },
    };
  }

  #oldest(matches: (request: Kept) => boolean): Kept | undefined {
    for (const request of this.#requests) if (matches(request)) return request;
    return undefined;
  }

  /** A request's shares, from the log. None if it is damaged. */
  async reread(request: WalLocation): Promise<Shares> {
    const record = await this.#storage.wal.read(request);
    return record ? splitByTrace(await decode(record)) : new Map();
  }

  /** The shares of those requests of the traces that are only on disk. */
  async #readBack(traces: readonly OpenTrace[]): Promise<ReadonlyMap<Kept, Shares>> {
    const wanted = new Set<Kept>();
    for (const trace of traces)
      for (const request of holdingsOf(trace).requests) if (!request.shares) wanted.add(request);
    const read = await this.#sharesOf([...wanted]);
    for (const [request, shares] of read) {
      this.#lastRead.delete(request);
      if (this.#requests.has(request)) this.#lastRead.set(request, shares);
    }
    let bytes = [...this.#lastRead.keys()].reduce((sum, request) => sum + request.bytes, 0);
    for (const request of this.#lastRead.keys()) {
      if (bytes <= READ_BUDGET_BYTES || read.has(request)) break;
      this.#lastRead.delete(request);
      bytes -= request.bytes;
    }
    return read;
  }

  /** Asks for all at once, so that the log can join the reads. */
  async #sharesOf(requests: readonly Kept[]): Promise<ReadonlyMap<Kept, Shares>> {
    const withShares = async (request: Kept) =>
      [request, lend(request) ?? this.#lastRead.get(request) ?? (await this.reread(request))] as const;
    return new Map(await Promise.all(requests.map(withShares)));
  }

  #forget(traces: readonly OpenTrace[]): void {
    for (const trace of traces) {
      this.spare(trace);
      for (const request of holdingsOf(trace).requests) if (--request.held === 0) this.#drop(request);
      trace.holdings = undefined;
    }
  }

  #drop(request: Kept): void {
    this.#lastRead.delete(request);
    if (this.#requests.delete(request)) this.requestBytes -= request.bytes;
    this.#unload(request);
  }

  #unload(request: Kept): void {
    if (request.shares) this.memoryBytes -= request.bytes;
    request.free?.();
    request.shares = request.free = undefined;
  }
}
