import type { SpanOutline } from '../../src/admin/api.js';
import { asText, count, duration, plural, words } from '../format.js';
import { Disclosure, ShowMoreList, TraceText } from '../parts/expandable.js';
import { Bar, EmptyState, Facts, Section } from '../parts/layout.js';

const SPANS_AT_FIRST = 100;
/** Deeper than this, the indent would leave no room for the name. */
const MAX_INDENT = 8;

/** Parents precede their children, so one pass is enough. A span whose parent is missing has depth 0. */
function depthsOf(spans: readonly SpanOutline[]): Map<string | null, number> {
  const depths = new Map<string | null, number>();
  for (const { span_id, parent_span_id } of spans) depths.set(span_id, (depths.get(parent_span_id) ?? -1) + 1);
  return depths;
}

function SpanRow({ span, depth, totalMs }: { span: SpanOutline; depth: number; totalMs: number }) {
  const { span_id, name, kind, start_ms, duration_ms, error, facts } = span;
  const summary = (
    <>
      <span class="name" style={{ paddingLeft: `${Math.min(depth, MAX_INDENT) * 0.8}rem` }} title={name}>
        {name} {error === null ? kind !== 'other' && <small>{kind}</small> : <small class="bad">failed</small>}
      </span>
      <span data-kind={error === null ? kind : null}>
        <Bar from={start_ms / totalMs} share={duration_ms / totalMs} tone={error === null ? 'neutral' : 'bad'} />
      </span>
      <small class="number">{duration(duration_ms)}</small>
    </>
  );
  return (
    <Disclosure summary={summary}>
      <Facts
        facts={[
          ['error', error && <TraceText text={error} />],
          ['span name', name],
          ['span id', <code key="id">{span_id}</code>],
          ['starts at', duration(start_ms)],
          ...Object.entries(facts).map(([key, value]) => [words(key), value !== null && asText(value)] as const),
        ]}
      />
    </Disclosure>
  );
}

export function Waterfall({ spans, spanCount }: { spans: readonly SpanOutline[]; spanCount: number }) {
  const totalMs = spans.reduce((end, span) => Math.max(end, span.start_ms + span.duration_ms), 0);
  const depths = depthsOf(spans);
  const shown = spans.length < spanCount ? `${count(spans.length)} of ` : '';
  return (
    <Section title="Spans" aside={shown + plural(spanCount, 'span')}>
      {spans.length === 0 ? (
        <EmptyState>There is no outline of this trace’s spans.</EmptyState>
      ) : (
        <div class="card waterfall">
          <div class="ruler" aria-hidden="true">
            <small>0</small>
            <small>{duration(totalMs)}</small>
          </div>
          <ShowMoreList items={spans} step={SPANS_AT_FIRST}>
            {(span) => (
              <SpanRow key={span.span_id} span={span} depth={depths.get(span.span_id) ?? 0} totalMs={totalMs || 1} />
            )}
          </ShowMoreList>
        </div>
      )}
    </Section>
  );
}
