import { z } from 'zod';
import type { ComponentContext } from '../../component/definition.js';
import type { Channel, ExportRecord } from '../../component/exporter.js';
import { occasionalWarnings } from '../../component/host.js';
import { ApiError } from '../../http/api.js';
import { Attributes, type AttributeValue } from '../../model/attributes.js';
import type { Span } from '../../model/span.js';
import { toOtlpJson } from '../../otlp/encode.js';
import { DELIVERED, firstThatFit, PARTIAL, sendTogether } from '../sending.js';
import type { OtlpPost } from './otlp-post.js';

export const forwardSpans = z
  .boolean()
  .default(false)
  .describe('Also sends the spans. Leave it off if the agent sends them there itself.');

interface SpansRecord {
  /** The trace's. */
  readonly id: string;
  readonly resourceSpans: readonly object[];
}

const RECORD_CHARACTERS = 2 ** 20;
/** Under the 4 MiB of a Collector and the 5 MB of Langfuse's cloud. */
const REQUEST_BYTES = 3_500_000;
/** The bookmark while a request is under way. One that is found at the next send was never answered. */
const SENDING = 'sending';

/** Forwards whole traces, and their late spans. `prepare` adds what the backend needs to file them rightly. */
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
  const postAll = async (items: readonly ExportRecord<SpansRecord>[]) => {
    await post(items.flatMap(({ value: record }) => record.resourceSpans));
    for (const item of items) item.settle(DELIVERED);
  };

  return {
    needsSpans: true,
    select: ({ isNew, revision, row }) => (isNew && revision === undefined ? recordsOf(prepare(row.spans, false)) : []),
    selectLate: (spans) => recordsOf(prepare(spans, true)),
    async send(shipment) {
      if (shipment.bookmark === SENDING) noteUnconfirmed();
      await shipment.saveBookmark(SENDING);
      try {
        await sendTogether(firstThatFit(shipment.records<SpansRecord>(), REQUEST_BYTES), postAll);
      } catch (error) {
        if (error instanceof ApiError && error.isInDoubt) noteUnconfirmed();
        await shipment.saveBookmark(null);
        throw error;
      }
      return { ...PARTIAL, bookmark: null };
    },
  };
}

/** A trace too large for one request goes in parts. */
function recordsOf(spans: readonly Span[]): SpansRecord[] {
  const [first] = spans;
  if (!first) return [];
  const { resourceSpans } = toOtlpJson({ spans, logs: [] });
  if (spans.length === 1 || JSON.stringify(resourceSpans).length <= RECORD_CHARACTERS)
    return [{ id: first.traceId, resourceSpans }];
  const half = Math.ceil(spans.length / 2);
  return [spans.slice(0, half), spans.slice(half)].flatMap(recordsOf);
}

export function withAttribute(span: Span, key: string, value: AttributeValue): Span {
  const attributes = Attributes.from({ ...span.attributes.toJSON(), [key]: value });
  // A decoded span has these as getters of its class, which a spread leaves out.
  const { events, links, traceState } = span;
  return { ...span, attributes, events, links, traceState };
}
