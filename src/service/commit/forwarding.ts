import { addIfNew } from '../../lib/lists.js';
import { isSession } from '../../model/run.js';
import type { Span, Trace } from '../../model/span.js';
import { fromOtlpJson } from '../../otlp/encode.js';
import type { ReceivedTrace } from '../../pipelines/pipelines.js';
import type { PipelineResult } from '../../pipelines/result.js';
import type { Draft } from '../../store/draft.js';

export const FORWARDED = 'forwarded/';

/** Where a trace's spans have been forwarded. It is stored for as long as the trace is remembered. */
interface Forwarded {
  readonly spanIds: readonly string[];
  /** The ids of the channels that have had the trace. */
  readonly to: readonly string[];
  /** Late spans as OTLP/JSON, which an earlier release stored for a row that was waiting for a slow score. */
  readonly held?: readonly string[] | undefined;
}

export interface ForwardingOptions {
  /** The ids of the channels that forward spans. */
  readonly channelIds: readonly string[];
  readonly maxSpans: number;
  drop(spans: number): void;
}

type Send = (channelId: string, traceId: string, spans: readonly Span[]) => void;

/** One transaction's changes to the record of forwarded spans. A late span goes to the channels that had its trace, once. */
export class Forwarding {
  readonly #draft: Draft;
  readonly #options: ForwardingOptions;
  readonly #send: Send;

  constructor(draft: Draft, options: ForwardingOptions, send: Send) {
    this.#draft = draft;
    this.#options = options;
    this.#send = send;
  }

  /** Records which channels a pass has sent each trace to. `traces` are the batch of a first pass. */
  async addResult({ exports }: PipelineResult, traces: readonly ReceivedTrace[]): Promise<void> {
    for (const { trace, standing } of traces) {
      if (standing) continue;
      const spanIds = trace.spans.map(({ spanId }) => spanId);
      this.#draft.set(FORWARDED + trace.id, { spanIds, to: [] } satisfies Forwarded);
    }
    for (const channelId of this.#options.channelIds)
      for (const run of exports.get(channelId) ?? [])
        if (run.isNew && !isSession(run)) await this.#noteSent(run.row.id, channelId);
  }

  /** Must be called for a reopened trace before its result is added, which may send the whole trace to more channels. */
  async addLate({ id, spans: arrived }: Trace): Promise<void> {
    const { maxSpans, drop } = this.#options;
    const stored = await this.#draft.get<Forwarded>(FORWARDED + id);
    if (!stored) return;
    const known = new Set(stored.spanIds);
    const unseen = arrived.filter(({ spanId }) => addIfNew(known, spanId));
    const spans = unseen.slice(0, Math.max(0, maxSpans - stored.spanIds.length));
    if (spans.length < unseen.length) drop(unseen.length - spans.length);
    if (spans.length === 0) return;

    for (const channelId of stored.to) this.#send(channelId, id, spans);
    const spanIds = [...stored.spanIds, ...spans.map(({ spanId }) => spanId)];
    this.#draft.set(FORWARDED + id, { ...stored, spanIds } satisfies Forwarded);
  }

  async #noteSent(traceId: string, channelId: string): Promise<void> {
    const stored = await this.#draft.get<Forwarded>(FORWARDED + traceId);
    if (!stored) return;
    for (const text of stored.held ?? []) this.#send(channelId, traceId, fromOtlpJson(text));
    const to = [...stored.to, channelId];
    const held = this.#options.channelIds.every((each) => to.includes(each)) ? undefined : stored.held;
    this.#draft.set(FORWARDED + traceId, { ...stored, to, held } satisfies Forwarded);
  }
}
