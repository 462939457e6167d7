import type { Telemetry } from '../../model/span.js';
import { decode } from '../../otlp/decode.js';
import type { Place } from '../../store/intake-log.js';
import type { Change } from '../../store/state.js';
import type { Storage } from '../../store/storage.js';
import type { OpenTrace } from './open-trace.js';
import { decodeParked, encodeParked, parkedKey, positionIn } from './parked.js';
import { joinShares, sharesOf } from './shares.js';

/** A request in the intake log that open traces still need. */
export interface KeptRequest extends Place {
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
  /** Absent when memory was tight: the request is then read from the log again. */
  readonly shares: Shares | undefined;
}

interface Holdings {
  /** Oldest first, and all older than `requests`. */
  parked: { readonly position: number; readonly bytes: number }[];
  requests: Kept[];
}

export interface KeeperChange extends Change {
  /** The oldest request that will still be needed once the change is applied. */
  oldestLeft(): KeptRequest | undefined;
}

/** The most that one pass reads back from disk. */
const READ_BUDGET_BYTES = 16 * 2 ** 20;
/** Parking makes several copies of what it takes. */
const PARK_BUDGET_BYTES = 4 * 2 ** 20;

/** The first `push` reserves room for seventeen, and most of these lists stay at one. */
function appended<Item>(list: Item[], item: Item): Item[] {
  if (list.length === 0) return [item];
  list.push(item);
  return list;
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
  readonly #holdings = new Map<OpenTrace, Holdings>();
  /** What the last pass read back. Traces straddle requests, so the next is likely to want some of it. */
  #lastRead = new Map<Kept, Shares>();
  memoryBytes = 0;
  parkedBytes = 0;

  /** The limit is asked each time, since the engines of one process share the memory. */
  constructor(storage: Storage, memoryLimit: () => number) {
    this.#storage = storage;
    this.#memoryLimit = memoryLimit;
  }

  keep(request: KeptRequest, shares: Shares, traces: readonly OpenTrace[]): void {
    if (traces.length === 0) return;
    const { position, end, receiver, receivedAt, bytes } = request;
    const fits = this.memoryBytes + bytes <= this.#memoryLimit();
    const held = traces.length;
    const kept: Kept = { position, end, receiver, receivedAt, bytes, traces, held, shares: fits ? shares : undefined };
    if (fits) this.memoryBytes += request.bytes;
    this.#requests.add(kept);
    for (const trace of traces) {
      const holdings = this.#hold(trace);
      holdings.requests = appended(holdings.requests, kept);
    }
  }

  keepParked(trace: OpenTrace, key: string, bytes: number): void {
    const holdings = this.#hold(trace);
    holdings.parked = appended(holdings.parked, { position: positionIn(key), bytes });
    this.parkedBytes += bytes;
  }

  /** Says of each trace in turn whether it still fits one pass. The first always does. */
  readBudget(): (trace: OpenTrace) => boolean {
    const counted = new Set<Kept>();
    let bytes = 0;
    return (trace) => {
      if (bytes >= READ_BUDGET_BYTES) return false;
      const { parked, requests } = this.#holdingsOf(trace);
      for (const share of parked) bytes += share.bytes;
      for (const request of requests)
        if (!request.shares && counted.size < counted.add(request).size) bytes += request.bytes;
      return true;
    };
  }

  /** Each trace's spans and log records, less any whose record on disk is damaged. */
  async gather(traces: readonly OpenTrace[]): Promise<Telemetry[]> {
    const reread = await this.#readBack(traces);
    const gathered: Telemetry[] = [];
    for (const trace of traces) {
      const { parked, requests } = this.#holdingsOf(trace);
      const keys = parked.map(({ position }) => parkedKey(position, trace.id));
      const stored = keys.length === 0 ? [] : await this.#storage.state.get(keys);
      const shares: Telemetry[] = [];
      for (const value of stored) if (value) shares.push(decodeParked(value));
      for (const request of requests) {
        const all = request.shares ?? reread.get(request) ?? (await this.reread(request));
        const share = all.get(trace.id);
        if (share) shares.push(share);
      }
      gathered.push(joinShares(trace, shares));
    }
    return gathered;
  }

  release(traces: readonly OpenTrace[]): KeeperChange {
    const parked: { key: string; bytes: number }[] = [];
    for (const trace of traces)
      for (const { position, bytes } of this.#holdingsOf(trace).parked)
        parked.push({ key: parkedKey(position, trace.id), bytes });
    const released = new Set(traces);
    return {
      oldestLeft: () =>
        this.#oldest((request) => request.traces.some((trace) => this.#holdings.has(trace) && !released.has(trace))),
      writes: parked.map(({ key }) => ({ key })),
      apply: () => {
        for (const { bytes } of parked) this.parkedBytes -= bytes;
        for (const trace of traces) this.#forget(trace);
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
      for (const trace of request.traces.filter((each) => this.#holdings.has(each))) {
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
          const holdings = this.#hold(trace);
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
  async reread(request: Place): Promise<Shares> {
    const record = await this.#storage.log.read(request);
    return record ? sharesOf(await decode(record)) : new Map();
  }

  /** The shares of those requests of the traces that are only on disk. */
  async #readBack(traces: readonly OpenTrace[]): Promise<ReadonlyMap<Kept, Shares>> {
    const wanted = new Set<Kept>();
    for (const trace of traces)
      for (const request of this.#holdingsOf(trace).requests) if (!request.shares) wanted.add(request);
    const read = await this.#sharesOf([...wanted]);
    this.#lastRead = new Map(read);
    return read;
  }

  /** Asks for all at once, so that the log can join the reads. */
  async #sharesOf(requests: readonly Kept[]): Promise<ReadonlyMap<Kept, Shares>> {
    const withShares = async (request: Kept) =>
      [request, request.shares ?? this.#lastRead.get(request) ?? (await this.reread(request))] as const;
    return new Map(await Promise.all(requests.map(withShares)));
  }

  #forget(trace: OpenTrace): void {
    for (const request of this.#holdingsOf(trace).requests) if (--request.held === 0) this.#drop(request);
    this.#holdings.delete(trace);
  }

  #drop(request: Kept): void {
    this.#lastRead.delete(request);
    if (this.#requests.delete(request) && request.shares) this.memoryBytes -= request.bytes;
  }

  /** Looking must not make a finished trace held again. */
  #holdingsOf(trace: OpenTrace): Readonly<Holdings> {
    return this.#holdings.get(trace) ?? { parked: [], requests: [] };
  }

  #hold(trace: OpenTrace): Holdings {
    let holdings = this.#holdings.get(trace);
    if (!holdings) {
      holdings = { parked: [], requests: [] };
      this.#holdings.set(trace, holdings);
    }
    return holdings;
  }
}
