import { z } from 'zod';
import type { ComponentContext } from '../../component/definition.js';
import type { Channel, ExportRecord } from '../../component/exporter.js';
import { occasionalWarnings } from '../../component/host.js';
import { ApiError } from '../../http/api.js';
import { Attributes, type AttributeValue } from '../../model/attributes.js';
import { isSession } from '../../model/run.js';
import type { Span } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import { DELIVERED, firstThatFit, PARTIAL, sendTogether } from '../sending.js';
import type { OtlpPost } from './otlp-post.js';

export const forwardSpans = z
  .boolean()
  .default(false)
  .describe('Also sends the spans. Leave it off if the agent sends them there itself.');

interface SpansRecord {
  /** The trace id. */
  readonly id: string;
  readonly resourceSpans: readonly object[];
}

const MAX_RECORD_CHARACTERS = 2 ** 20;
/** This is under the Collector's limit of 4 MiB and Langfuse Cloud's limit of 5 MB. */
const MAX_REQUEST_BYTES = 3_500_000;
/** The bookmark while a request is in flight. If the next send finds it, the earlier request was never answered. */
const SENDING = 'sending';

/** Forwards whole traces and their late spans. `prepare` adds any attributes that the backend needs. */
export function spansChannel(
  post: OtlpPost,
  context: ComponentContext,
  prepare: (spans: readonly Span[], isLate: boolean) => readonly Span[] = (spans) => spans,
): Channel {
  const warn = occasionalWarnings(context);
  const noteUnconfirmed = () => {
    context.counters.add('exports', { exporter: `${context.id}#spans`, outcome: 'unconfirmed_sends' });
    warn(
      'unconfirmed',
      `Exporter ${context.id} does not know whether a request of spans was stored, and sends it again. The backend may show those spans, and their cost, twice`,
    );
  };
  const postAll = async (records: readonly ExportRecord<SpansRecord>[]) => {
    await post(records.flatMap(({ value }) => value.resourceSpans));
    for (const record of records) record.settle(DELIVERED);
  };

  return {
    needsSpans: true,
    select: (run) => (run.isNew && !isSession(run) ? recordsOf(prepare(run.row.spans, false)) : []),
    selectLate: (spans) => recordsOf(prepare(spans, true)),
    async send(batch) {
      if (batch.bookmark === SENDING) noteUnconfirmed();
      await batch.saveBookmark(SENDING);
      try {
        await sendTogether(firstThatFit(batch.records<SpansRecord>(), MAX_REQUEST_BYTES), postAll);
      } catch (error) {
        if (error instanceof ApiError && error.isInDoubt) noteUnconfirmed();
        await batch.saveBookmark(null);
        throw error;
      }
      return { ...PARTIAL, bookmark: null };
    },
  };
}

/** A trace that is too large for one request is split into several records. */
function recordsOf(spans: readonly Span[]): SpansRecord[] {
  const [first] = spans;
  if (!first) return [];
  const { resourceSpans } = toOtlpJson({ spans, logs: [] });
  if (spans.length === 1 || JSON.stringify(resourceSpans).length <= MAX_RECORD_CHARACTERS)
    return [{ id: first.traceId, resourceSpans }];
  const half = Math.ceil(spans.length / 2);
  return [spans.slice(0, half), spans.slice(half)].flatMap(recordsOf);
}

export function withAttribute(span: Span, key: string, value: AttributeValue): Span {
  const attributes = Attributes.from({ ...span.attributes.toJSON(), [key]: value });
  // On a decoded span these are getters of its class, so a spread would leave them out.
  const { events, links, traceState } = span;
  return { ...span, attributes, events, links, traceState };
}
