import type { Host } from '../../component/host.js';
import { formatDuration } from '../../component/settings.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import type { Uptime } from '../uptime.js';
import type { Assembly } from './assembly.js';
import type { Arrival, FinishedTraces } from './finished-traces.js';
import { countItems, type Fragments } from './fragments.js';
import type { OpenTrace } from './open-trace.js';
import type { LoggedRequest, SpanBuffer } from './span-buffer.js';

/** Where a request comes from. A `replay` has been through assembly before, in an earlier process. */
type Source = 'receiver' | 'shared_log' | 'replay';

interface AssemblerParts {
  readonly settings: ServiceSettings;
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly finished: FinishedTraces;
  /** The time at which the request that is being added arrived. It is behind the present while there is a backlog. */
  readonly uptime: Pick<Uptime, 'now'>;
  readonly host: Host;
  /** Called with the open traces that a request has added to. */
  onGrown(traces: readonly OpenTrace[]): void;
}

/** Adds each logged request's fragments to their open traces. A fragment of a finished trace is late, and opens it again. */
export class Assembler {
  /** Every request in the write-ahead log before this position is in assembly. */
  position = 0;
  readonly #parts: AssemblerParts;
  #hasLoggedFirstTrace = false;

  constructor(parts: AssemblerParts) {
    this.#parts = parts;
  }

  /** Reopens the traces of an earlier process: first from their spilled fragments, then by `replayLog`. */
  async recover(position: number, replayLog: () => Promise<void>): Promise<void> {
    const { assembly, buffer, finished, uptime, host, onGrown } = this.#parts;
    this.position = position;
    await buffer.recover(async (stored, position) => {
      const fragment = stored.isLost ? { ...stored, receivedAt: uptime.now() } : stored;
      const { traceId, receivedAt } = fragment;
      const arrivals = await finished.among([traceId], { position, receivedAt });
      const { trace } = assembly.add(traceId, fragment, uptime.now(), arrivals.has(traceId));
      trace.overLimit ||= fragment.overLimit;
      onGrown([trace]);
      return trace;
    });
    await replayLog();
    assembly.restartWaits(uptime.now());
    assembly.markRecovered();
    if (assembly.size > 0)
      host.log.info({ traces: assembly.size }, `Recovered ${assembly.size} open trace(s) from storage`);
  }

  /** At the limit of open traces, a request is still accepted if it only adds to those. */
  refusal(fragments: Fragments): string | undefined {
    const { assembly, settings } = this.#parts;
    const isFull = assembly.size >= settings.limits.max_open_traces;
    const isRefused = isFull && [...fragments.keys()].some((id) => !assembly.has(id));
    return isRefused ? 'too many traces are open (service.limits.max_open_traces)' : undefined;
  }

  /** Calls must not overlap. Resolves to the number of items that were rejected because their trace is too large. */
  async add(request: LoggedRequest, fragments: Fragments, source: Source = 'receiver'): Promise<number> {
    const { assembly, finished } = this.#parts;
    const candidates: string[] = [];
    for (const id of fragments.keys()) if (finished.mayHave(id) && !assembly.has(id)) candidates.push(id);
    if (candidates.length === 0) return this.#distribute(request, fragments, undefined, source);

    const wereOpen = [...fragments.keys()].filter((id) => assembly.has(id));
    const arrivals = await finished.among(candidates, request);
    // Another of the request's traces may have been closed during that look-up.
    for (const id of wereOpen) if (!assembly.has(id)) arrivals.set(id, 'late');
    return this.#distribute(request, fragments, arrivals, source);
  }

  /** This is synchronous, so that no trace closes and no checkpoint is taken while a request is half added. */
  #distribute(
    request: LoggedRequest,
    fragments: Fragments,
    arrivals: ReadonlyMap<string, Arrival> | undefined,
    source: Source,
  ): number {
    const { assembly, buffer, uptime, onGrown } = this.#parts;
    const { receiver, receivedAt, bytes } = request;
    const dropped = { duplicate: 0, trace_limit: 0 };
    const grown: OpenTrace[] = [];
    const now = uptime.now();
    let items = 0;
    for (const fragment of fragments.values()) items += countItems(fragment);
    for (const [id, { spans, logs }] of fragments) {
      const count = spans.length + logs.length;
      const arrival = arrivals?.get(id);
      if (arrival === 'replayed') {
        dropped.duplicate += count;
        continue;
      }
      const fragment = { spans, logs, receiver, receivedAt, bytes: (bytes * count) / items };
      const { trace, duplicates, overLimit } = assembly.add(id, fragment, now, arrival === 'late');
      dropped.duplicate += duplicates;
      dropped.trace_limit += overLimit;
      if (duplicates < count) grown.push(trace);
    }
    buffer.add(request, fragments, grown);
    onGrown(grown);
    this.position = request.end;

    if (source !== 'replay' && dropped.duplicate + dropped.trace_limit > 0) this.#count(dropped, fragments);
    if (source === 'receiver' && grown[0] && !arrivals?.size && !this.#hasLoggedFirstTrace)
      this.#logFirstTrace(grown[0]);
    return dropped.trace_limit;
  }

  #count(dropped: Readonly<Record<string, number>>, fragments: Fragments): void {
    // A request holds spans or log records, never both.
    const item = fragments.values().next().value?.spans.length ? 'span' : 'log_record';
    for (const [reason, count] of Object.entries(dropped))
      if (count > 0) this.#parts.host.counters.add('dropped', { item, reason }, count);
  }

  /** Scores take seconds or minutes to appear, and a newcomer should not have to wonder whether anything arrived. */
  #logFirstTrace(trace: OpenTrace): void {
    const { assembly, settings, host } = this.#parts;
    const { quiet, rootless_quiet, tool_quiet } = settings.assembly;
    this.#hasLoggedFirstTrace = true;
    const waiting = assembly.hasRoot(trace)
      ? `Its root span is in: waiting ${formatDuration(quiet)} for any stragglers, then scoring it`
      : `Waiting for its root span, which is sent when the run ends. Without one it is scored after ${formatDuration(rootless_quiet)} of quiet (${formatDuration(tool_quiet)} if a tool is running)`;
    host.log.info(
      { trace_id: trace.id },
      `First trace received: ${trace.id}, ${trace.spanIds.size} span(s) so far. ${waiting}`,
    );
  }
}
