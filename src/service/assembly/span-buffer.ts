import type { Decoded } from '../../component/receiver.js';
import { addIfNew, appended, sumOf } from '../../lib/lists.js';
import type { Telemetry } from '../../model/span.js';
import { decode } from '../../otlp/decode.js';
import type { Change } from '../../store/state.js';
import type { Storage } from '../../store/storage.js';
import type { WalLocation } from '../../store/wal.js';
import { countItems, type Fragments, joinFragments, splitByTrace } from './fragments.js';
import type { OpenTrace } from './open-trace.js';
import { decodeSpilled, encodeSpilled, positionIn, SPILLED, type SpilledFragment, spilledKey } from './spilled.js';
import type { KeptRequest } from './trace-record.js';

/** A request that is in the write-ahead log. */
export interface LoggedRequest extends WalLocation {
  readonly receiver: string;
  readonly receivedAt: number;
  /** The request's size in memory, when decoded. */
  readonly bytes: number;
}

interface BufferedRequest extends LoggedRequest {
  /** The traces that the request has added to. */
  readonly traces: readonly OpenTrace[];
  /** How many of those are unfinished. At zero, the request is no longer needed at all. */
  unfinished: number;
  /** How many of those have not been evicted. At zero, the request is no longer needed in memory. */
  resident: number;
  /** Undefined when the request is not in memory. It is then read from the log again when needed. */
  fragments: Fragments | undefined;
}

/** Where one trace's spans are. */
interface TraceLocations {
  /** Oldest first, and all older than `requests`. */
  spilled: { readonly key: string; readonly bytes: number; readonly request: KeptRequest | undefined }[];
  requests: BufferedRequest[];
  /** The trace has been evicted from the requests up to this position. */
  evictedThrough: number;
}

export interface BufferChange extends Change {
  /** The oldest request that will still be needed once the change is applied. */
  oldestNeeded(): LoggedRequest | undefined;
}

/** The most that one batch reads back from disk. */
const READ_BUDGET_BYTES = 16 * 2 ** 20;
/** The most that one commit spills. It is smaller, because spilling makes several copies of what it takes. */
const SPILL_BUDGET_BYTES = 4 * 2 ** 20;
/** The memory that a decoded span takes beyond its bytes on the wire. */
const ITEM_OVERHEAD_BYTES = 600;

export const memorySize = (decoded: Decoded) => decoded.bytes + ITEM_OVERHEAD_BYTES * countItems(decoded);

/** Traces share these lists, which is safe because `appended` never changes an empty one. */
const NOWHERE: Readonly<TraceLocations> = { spilled: [], requests: [], evictedThrough: -1 };

const toKept = ({ position, end, bytes }: LoggedRequest): KeptRequest => [position, end, Math.ceil(bytes)];
const isBuffered = (trace: OpenTrace) => trace.locations !== undefined;
const locationsOf = (trace: OpenTrace) => (trace.locations ?? NOWHERE) as Readonly<TraceLocations>;

function writableLocationsOf(trace: OpenTrace): TraceLocations {
  trace.locations ??= { ...NOWHERE };
  return trace.locations as TraceLocations;
}

/**
 * Holds the spans of open traces. A request stays decoded in memory while there is room, and is otherwise only in the
 * write-ahead log. When a request gets old, the fragments of its open traces are spilled to the state store, so that
 * one long run pins neither the request's memory nor a segment of the log.
 */
export class SpanBuffer {
  memoryBytes = 0;
  /** The memory that the requests would take if all were in memory. */
  requestBytes = 0;
  spilledBytes = 0;
  readonly #storage: Pick<Storage, 'wal' | 'state'>;
  readonly #memoryLimit: () => number;
  /** In log order. */
  readonly #requests = new Set<BufferedRequest>();
  /** What was read back lately, oldest first. Traces share requests, so the next batch is likely to want some of it. */
  readonly #readCache = new Map<BufferedRequest, Fragments>();
  /** The same for the earlier requests of reopened traces, by position. */
  readonly #keptCache = new Map<number, { readonly bytes: number; readonly fragments: Fragments }>();
  /** The traces that have spilled fragments, in the order of their first. */
  readonly #spilledTraces = new Set<OpenTrace>();

  /** The limit is a function, because a replica divides its memory among a changing number of partitions. */
  constructor(storage: Pick<Storage, 'wal' | 'state'>, memoryLimit: () => number) {
    this.#storage = storage;
    this.#memoryLimit = memoryLimit;
  }

  /** Finds the fragments that an earlier process spilled. `reopen` adds each to its trace, and returns that trace. */
  async recover(reopen: (fragment: SpilledFragment, position: number) => Promise<OpenTrace>): Promise<void> {
    for await (const { key, value } of this.#storage.state.scan(SPILLED)) {
      const fragment = decodeSpilled(value);
      this.#addSpilled(await reopen(fragment, positionIn(key)), key, value.length, fragment.request);
    }
  }

  /** The position of the oldest request that an open trace was spilled from. It will be wanted if that trace is reopened. */
  get oldestSpilled(): number {
    const [trace] = this.#spilledTraces;
    return (trace && locationsOf(trace).spilled[0]?.request?.[0]) ?? Infinity;
  }

  /** The requests that hold a trace's spans, oldest first. */
  requestsOf(trace: OpenTrace): KeptRequest[] {
    const { spilled, requests } = locationsOf(trace);
    if (!trace.earlier && spilled.length === 0) return requests.map(toKept);
    const copied = spilled.map(({ request }) => request).filter((request) => request !== undefined);
    return [...(trace.earlier?.requests ?? []), ...copied, ...requests.map(toKept)];
  }

  add(request: LoggedRequest, fragments: Fragments, traces: readonly OpenTrace[]): void {
    if (traces.length === 0) return;
    const { position, end, receiver, receivedAt, bytes } = request;
    const fits = this.memoryBytes + bytes <= this.#memoryLimit();
    const buffered: BufferedRequest = {
      position,
      end,
      receiver,
      receivedAt,
      bytes,
      traces,
      unfinished: traces.length,
      resident: traces.length,
      fragments: fits ? fragments : undefined,
    };
    this.requestBytes += bytes;
    if (fits) this.memoryBytes += bytes;
    this.#requests.add(buffered);
    const onlyThis = [buffered];
    for (const trace of traces) {
      const locations = writableLocationsOf(trace);
      locations.requests = locations.requests.length === 0 ? onlyThis : appended(locations.requests, buffered);
    }
  }

  /**
   * Returns a function that says, for one trace after another, whether it still fits one batch's budget for disk reads.
   * The first trace always fits. An evicted trace is usually not read at all, so it counts only with `countsEvicted`.
   */
  readBudget({ countsEvicted }: { readonly countsEvicted: boolean }): (trace: OpenTrace) => boolean {
    const counted = new Set<BufferedRequest>();
    const kept = new Set<number>();
    let bytes = 0;
    return (trace) => {
      if (bytes >= READ_BUDGET_BYTES) return false;
      const { spilled, requests, evictedThrough } = locationsOf(trace);
      if (!countsEvicted && requests.at(-1)?.position === evictedThrough) return true;
      for (const [position, , size] of trace.earlier?.requests ?? []) if (addIfNew(kept, position)) bytes += size;
      for (const fragment of spilled) bytes += fragment.bytes;
      for (const request of requests) if (!request.fragments && addIfNew(counted, request)) bytes += request.bytes;
      return true;
    };
  }

  /** Returns a trace's spans and log records, or undefined if any of them would have to be read from disk. */
  inMemory(trace: OpenTrace): Telemetry | undefined {
    const { spilled, requests } = locationsOf(trace);
    if (spilled.length > 0 || trace.earlier) return undefined;
    const fragments: Telemetry[] = [];
    for (const request of requests) {
      const fragment = request.fragments?.get(trace.id);
      if (!fragment) return undefined;
      fragments.push(fragment);
    }
    return joinFragments(trace, fragments);
  }

  /** Returns each trace's spans and log records, from memory or disk. Any whose record on disk is damaged are missing. */
  async load(traces: readonly OpenTrace[]): Promise<Telemetry[]> {
    const fromDisk = await this.#readBack(traces);
    const loaded: Telemetry[] = [];
    for (const trace of traces) {
      const { spilled, requests } = locationsOf(trace);
      const stored = spilled.length === 0 ? [] : await this.#storage.state.get(spilled.map(({ key }) => key));
      const decoded = stored.flatMap((value) => (value ? decodeSpilled(value) : []));
      trace.isDamaged ||= decoded.some(({ isLost }) => isLost);
      const fragments: Telemetry[] = decoded;
      if (trace.earlier) fragments.unshift(...(await this.#readKept(trace.id, trace.earlier.requests)));
      for (const request of requests) {
        const all = request.fragments ?? fromDisk.get(request) ?? (await this.readRequest(request));
        const fragment = all.get(trace.id);
        if (fragment) fragments.push(fragment);
      }
      loaded.push(joinFragments(trace, fragments));
    }
    if (!traces.some(({ earlier }) => earlier)) this.#keptCache.clear();
    return loaded;
  }

  /** Reads a request from the log, and decodes it again. A damaged request has no fragments. */
  async readRequest(location: WalLocation): Promise<Fragments> {
    const record = await this.#storage.wal.read(location);
    return record ? splitByTrace(await decode(record)) : new Map();
  }

  /**
   * Lets a trace's spans so far leave memory. They stay in the log. Only our references are dropped, and the garbage
   * collector frees the memory, so a row that a processor has kept stays readable.
   */
  evict(trace: OpenTrace): void {
    if (!isBuffered(trace)) return;
    const locations = writableLocationsOf(trace);
    for (const request of locations.requests) {
      if (request.position <= locations.evictedThrough) continue;
      locations.evictedThrough = request.position;
      if (--request.resident === 0) this.#unload(request);
    }
  }

  /** Forgets finished traces, and deletes their spilled fragments. */
  release(traces: readonly OpenTrace[]): BufferChange {
    const spilled = traces.flatMap((trace) => locationsOf(trace).spilled);
    const released = new Set(traces);
    return {
      oldestNeeded: () =>
        this.#oldest((request) => request.traces.some((trace) => isBuffered(trace) && !released.has(trace))),
      writes: spilled.map(({ key }) => ({ key })),
      apply: () => {
        this.spilledBytes -= sumOf(spilled, ({ bytes }) => bytes);
        for (const trace of traces) {
          this.evict(trace);
          for (const request of locationsOf(trace).requests) if (--request.unfinished === 0) this.#forget(request);
          trace.locations = undefined;
          if (spilled.length > 0) this.#spilledTraces.delete(trace);
        }
      },
    };
  }

  /** Spills the oldest of the requests that were received before `time`. */
  async spill(time: number): Promise<BufferChange> {
    const old: BufferedRequest[] = [];
    let bytes = 0;
    for (const request of this.#requests) {
      if (request.receivedAt >= time || bytes >= SPILL_BUDGET_BYTES) break;
      bytes += request.bytes;
      old.push(request);
    }
    const spilled = [...(await this.#fragmentsOf(old))].flatMap(([request, fragments]) =>
      request.traces.filter(isBuffered).map((trace) => {
        const { id: traceId, overLimit, spanIds } = trace;
        const { receiver, receivedAt, position } = request;
        const { spans: all = [], logs = [] } = fragments.get(traceId) ?? {};
        const spans = all.filter(({ spanId }) => spanIds.has(spanId));
        const value = encodeSpilled({
          traceId,
          receiver,
          receivedAt,
          overLimit,
          request: toKept(request),
          spans,
          logs,
        });
        return { request, trace, key: spilledKey(position, traceId), value };
      }),
    );
    return {
      oldestNeeded: () => this.#oldest(({ position }) => position > (spilled.at(-1)?.request.position ?? -1)),
      writes: spilled.map(({ key, value }) => ({ key, value })),
      apply: () => {
        for (const { request, trace, key, value } of spilled) {
          const locations = writableLocationsOf(trace);
          locations.requests = locations.requests.slice(1);
          this.#addSpilled(trace, key, value.length, toKept(request));
          this.#forget(request);
        }
      },
    };
  }

  #addSpilled(trace: OpenTrace, key: string, bytes: number, request: KeptRequest | undefined): void {
    const locations = writableLocationsOf(trace);
    locations.spilled = appended(locations.spilled, { key, bytes, request });
    this.#spilledTraces.add(trace);
    this.spilledBytes += bytes;
  }

  /** Reads a reopened trace's earlier fragments, as far as the log still has them. */
  async #readKept(traceId: string, requests: readonly KeptRequest[]): Promise<Telemetry[]> {
    const found: Telemetry[] = [];
    for (const [position, end, bytes] of requests) {
      let fragments = this.#keptCache.get(position)?.fragments;
      if (!fragments) {
        fragments = await this.readRequest({ position, end });
        if (sumOf(this.#keptCache.values(), (each) => each.bytes) > READ_BUDGET_BYTES) this.#keptCache.clear();
        if (fragments.size > 1) this.#keptCache.set(position, { bytes, fragments });
      }
      const fragment = fragments.get(traceId);
      if (fragment) found.push(fragment);
    }
    return found;
  }

  #oldest(matches: (request: BufferedRequest) => boolean): BufferedRequest | undefined {
    for (const request of this.#requests) if (matches(request)) return request;
    return undefined;
  }

  /** Reads those of the traces' requests that are not in memory, and updates the read cache. */
  async #readBack(traces: readonly OpenTrace[]): Promise<ReadonlyMap<BufferedRequest, Fragments>> {
    const wanted = new Set<BufferedRequest>();
    for (const trace of traces)
      for (const request of locationsOf(trace).requests) if (!request.fragments) wanted.add(request);
    const read = await this.#fragmentsOf([...wanted]);
    for (const [request, fragments] of read) {
      this.#readCache.delete(request);
      if (this.#requests.has(request)) this.#readCache.set(request, fragments);
    }
    let bytes = sumOf(this.#readCache.keys(), (request) => request.bytes);
    for (const request of this.#readCache.keys()) {
      if (bytes <= READ_BUDGET_BYTES || read.has(request)) break;
      this.#readCache.delete(request);
      bytes -= request.bytes;
    }
    return read;
  }

  /** Asks for all of the requests at once, so that the log can merge adjacent reads. */
  async #fragmentsOf(requests: readonly BufferedRequest[]): Promise<ReadonlyMap<BufferedRequest, Fragments>> {
    const withFragments = async (request: BufferedRequest) =>
      [request, request.fragments ?? this.#readCache.get(request) ?? (await this.readRequest(request))] as const;
    return new Map(await Promise.all(requests.map(withFragments)));
  }

  #forget(request: BufferedRequest): void {
    this.#readCache.delete(request);
    if (this.#requests.delete(request)) this.requestBytes -= request.bytes;
    this.#unload(request);
  }

  #unload(request: BufferedRequest): void {
    if (request.fragments) this.memoryBytes -= request.bytes;
    request.fragments = undefined;
  }
}
