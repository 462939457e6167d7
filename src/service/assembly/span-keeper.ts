import type { Telemetry } from '../../model/span.js';
import { decode } from '../../otlp/decode.js';
import type { Place } from '../../store/intake-log.js';
import type { Change } from '../../store/state.js';
import type { Storage } from '../../store/storage.js';
import type { OpenTrace } from './open-trace.js';
import { decodeParked, encodeParked, parkedKey } from './parked.js';
import { joinShares, sharesOf } from './shares.js';

/** A request in the intake log that open traces still need. */
export interface KeptRequest extends Place {
  readonly receiver: string;
  readonly receivedAt: number;
  /** Its size in memory. */
  readonly bytes: number;
}

interface Kept extends KeptRequest {
  readonly traces: Set<OpenTrace>;
  /** Absent when memory was tight: the request is then read from the log again. */
  readonly shares: ReadonlyMap<string, Telemetry> | undefined;
}

interface Holdings {
  /** Oldest first, and all older than `requests`. */
  readonly parked: { readonly key: string; readonly bytes: number }[];
  readonly requests: Kept[];
}

export interface KeeperChange extends Change {
  /** The oldest request that will still be needed once the change is applied. */
  oldestLeft(): KeptRequest | undefined;
}

/** The most that one pass reads back from disk. */
const READ_BUDGET_BYTES = 32 * 2 ** 20;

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
  memoryBytes = 0;
  parkedBytes = 0;

  /** The limit is asked each time, since the engines of one process share the memory. */
  constructor(storage: Storage, memoryLimit: () => number) {
    this.#storage = storage;
    this.#memoryLimit = memoryLimit;
  }

  keep(request: KeptRequest, shares: ReadonlyMap<string, Telemetry>, traces: readonly OpenTrace[]): void {
    if (traces.length === 0) return;
    const fits = this.memoryBytes + request.bytes <= this.#memoryLimit();
    const kept: Kept = { ...request, traces: new Set(traces), shares: fits ? shares : undefined };
    if (fits) this.memoryBytes += request.bytes;
    this.#requests.add(kept);
    for (const trace of traces) this.#holdingsOf(trace).requests.push(kept);
  }

  keepParked(trace: OpenTrace, key: string, bytes: number): void {
    this.#holdingsOf(trace).parked.push({ key, bytes });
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
    const reread = new Map<Kept, ReadonlyMap<string, Telemetry>>();
    const gathered: Telemetry[] = [];
    for (const trace of traces) {
      const { parked, requests } = this.#holdingsOf(trace);
      const stored = parked.length === 0 ? [] : await this.#storage.state.get(parked.map(({ key }) => key));
      const shares: Telemetry[] = stored.flatMap((value) => (value ? [decodeParked(value)] : []));
      for (const request of requests) {
        if (!request.shares && !reread.has(request)) reread.set(request, await this.reread(request));
        const share = (request.shares ?? reread.get(request))?.get(trace.id);
        if (share) shares.push(share);
      }
      gathered.push(joinShares(trace, shares));
    }
    return gathered;
  }

  release(traces: readonly OpenTrace[]): KeeperChange {
    const parked: Holdings['parked'] = [];
    for (const trace of traces) for (const share of this.#holdingsOf(trace).parked) parked.push(share);
    const released = new Set(traces);
    return {
      oldestLeft: () => this.#oldest((request) => [...request.traces].some((trace) => !released.has(trace))),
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
    let bytes = 0;
    for (const request of this.#requests) {
      if (request.receivedAt >= time || bytes >= READ_BUDGET_BYTES) break;
      bytes += request.bytes;
      const shares = request.shares ?? (await this.reread(request));
      for (const trace of request.traces) {
        const { spans = [], logs = [] } = shares.get(trace.id) ?? {};
        const share = { spans: spans.filter(({ spanId }) => trace.spanIds.has(spanId)), logs };
        const value = encodeParked({ ...request, traceId: trace.id, overLimit: trace.overLimit }, share);
        parked.push({ request, trace, key: parkedKey(request.position, trace.id), value });
      }
    }
    return {
      oldestLeft: () => this.#oldest(({ position }) => position > (parked.at(-1)?.request.position ?? -1)),
      writes: parked.map(({ key, value }) => ({ key, value })),
      apply: () => {
        for (const { request, trace, key, value } of parked) {
          this.#holdingsOf(trace).requests.shift();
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
  async reread(request: Place): Promise<ReadonlyMap<string, Telemetry>> {
    const record = await this.#storage.log.read(request);
    return record ? sharesOf(await decode(record)) : new Map();
  }

  #forget(trace: OpenTrace): void {
    for (const request of this.#holdingsOf(trace).requests) {
      request.traces.delete(trace);
      if (request.traces.size === 0) this.#drop(request);
    }
    this.#holdings.delete(trace);
  }

  #drop(request: Kept): void {
    if (this.#requests.delete(request) && request.shares) this.memoryBytes -= request.bytes;
  }

  #holdingsOf(trace: OpenTrace): Holdings {
    let holdings = this.#holdings.get(trace);
    if (!holdings) {
      holdings = { parked: [], requests: [] };
      this.#holdings.set(trace, holdings);
    }
    return holdings;
  }
}
