import type { Span, Trace } from '../../model/span.js';
import { fromOtlpJson, toOtlpJson } from '../../otlp/encode.js';
import type { Draft } from '../../store/draft.js';

export const FORWARDED = 'forwarded/';

const MOST_HELD_CHARACTERS = 16 * 2 ** 20;

/** Kept for as long as the trace is remembered. */
interface Forwarded {
  readonly spanIds: readonly string[];
  /** The outlets that have had the trace. */
  readonly to: readonly string[];
  /** Only if a slow score may yet send the row to others: its late spans so far, as OTLP/JSON. */
  readonly held?: readonly string[] | undefined;
}

interface Terms {
  /** The outlets that take spans. */
  readonly outlets: readonly string[];
  readonly mostSpans: number;
  send(outlet: string, traceId: string, spans: readonly Span[]): void;
  drop(spans: number): void;
}

/** One commit's changes to the record of which spans have gone where. A late span goes where its trace went, once. */
export class Forwarding {
  readonly #draft: Draft;
  readonly #terms: Terms;

  constructor(draft: Draft, terms: Terms) {
    this.#draft = draft;
    this.#terms = terms;
  }

  noteScored({ id, spans }: Trace, isWaiting: boolean): void {
    const spanIds = spans.map(({ spanId }) => spanId);
    this.#draft.set(FORWARDED + id, { spanIds, to: [], held: isWaiting ? [] : undefined } satisfies Forwarded);
  }

  async noteSent(traceId: string, outlet: string): Promise<void> {
    const stored = await this.#draft.get<Forwarded>(FORWARDED + traceId);
    if (!stored) return;
    for (const text of stored.held ?? []) this.#terms.send(outlet, traceId, fromOtlpJson(text));
    const to = [...stored.to, outlet];
    const held = this.#terms.outlets.every((each) => to.includes(each)) ? undefined : stored.held;
    this.#draft.set(FORWARDED + traceId, { ...stored, to, held } satisfies Forwarded);
  }

  async addLate({ id, spans: arrived }: Trace): Promise<void> {
    const stored = await this.#draft.get<Forwarded>(FORWARDED + id);
    if (!stored || (stored.to.length === 0 && !stored.held)) return;
    const known = new Set(stored.spanIds);
    const unseen = arrived.filter(({ spanId }) => known.size < known.add(spanId).size);
    const spans = unseen.slice(0, Math.max(0, this.#terms.mostSpans - stored.spanIds.length));
    if (spans.length < unseen.length) this.#terms.drop(unseen.length - spans.length);
    if (spans.length === 0) return;

    for (const outlet of stored.to) this.#terms.send(outlet, id, spans);
    let { held } = stored;
    if (held && held.reduce((sum, { length }) => sum + length, 0) > MOST_HELD_CHARACTERS)
      this.#terms.drop(spans.length);
    else if (held) held = [...held, JSON.stringify(toOtlpJson({ spans, logs: [] }))];
    const spanIds = [...stored.spanIds, ...spans.map(({ spanId }) => spanId)];
    this.#draft.set(FORWARDED + id, { ...stored, spanIds, held } satisfies Forwarded);
  }
}
