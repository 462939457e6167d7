import type { Explanation } from '../../src/admin/api.js';
import { clock, count, duration, mayLackUsage, plural, traceCost, UNKNOWN } from '../format.js';
import { Badge, Banner, Tile } from '../parts/layout.js';
import { LiveView } from '../parts/live-view.js';
import { tracesLink } from '../route.js';
import { useLive } from '../use-live.js';
import { Conversation } from './conversation.js';
import { Alerts, Assembly, Deliveries, Scores } from './explanation.js';
import { Provenance } from './provenance.js';
import { Waterfall } from './waterfall.js';

function Heading({ trace: { trace_id, state, row, first_seen_at } }: { trace: Explanation }) {
  return (
    <header>
      <div class="heading">
        <h1>{row?.name || 'Trace'}</h1>
        {state === 'open' && <Badge tone="accent">open</Badge>}
        {row?.error && <Badge tone="bad">run failed</Badge>}
        {row?.flags?.map((flag) => (
          <Badge key={flag} tone="unsure">
            {flag}
          </Badge>
        ))}
      </div>
      <p class="tally">
        <code class="trace-id">{trace_id}</code>
        {row?.service && <a href={tracesLink({ service: row.service })}>{row.service}</a>}
        {row?.session_id && <a href={tracesLink({ session: row.session_id })}>session {row.session_id}</a>}
        {first_seen_at !== null && <span>first seen {clock(first_seen_at)}</span>}
      </p>
    </header>
  );
}

function Totals({ row, spanCount }: { row: NonNullable<Explanation['row']>; spanCount: number }) {
  const { flags = [], usage, llm_calls, models = [] } = row;
  const absent = usage === undefined ? 'not kept' : UNKNOWN;
  const tokens = (amount: number | null | undefined) =>
    typeof amount === 'number' ? `${mayLackUsage(flags) ? 'at least ' : ''}${count(amount)}` : absent;
  return (
    <div class="tiles">
      <Tile title="Latency" value={duration(row.latency_ms ?? null)}>
        {plural(spanCount, 'span')}
      </Tile>
      <Tile title="Cost" value={traceCost(row.cost_usd ?? null, flags)}>
        {llm_calls !== undefined && [plural(llm_calls, 'model call'), ...models].join(' · ')}
      </Tile>
      <Tile title="Input tokens" value={tokens(usage?.input_tokens)}>
        {usage?.cache_read_tokens ? `${count(usage.cache_read_tokens)} from the cache` : null}
      </Tile>
      <Tile title="Output tokens" value={tokens(usage?.output_tokens)}>
        {usage?.reasoning_tokens ? `${count(usage.reasoning_tokens)} of reasoning` : null}
      </Tile>
    </div>
  );
}

export function TracePage({ id }: { id: string }) {
  const live = useLive<Explanation>(`traces/${encodeURIComponent(id)}`);
  return (
    <LiveView live={live}>
      {(trace) => (
        <>
          <Heading trace={trace} />
          {trace.state === 'open' && (
            <Banner tone="accent" title="Not scored yet.">
              {trace.why}
            </Banner>
          )}
          {trace.row && <Totals row={trace.row} spanCount={trace.span_count} />}
          <div class="trace-details">
            <div class="stack">
              <Conversation trace={trace} />
              <Waterfall spans={trace.spans} spanCount={trace.span_count} />
            </div>
            <div class="stack">
              <Scores evaluators={trace.evaluators} />
              <Alerts alerts={trace.alerts} />
              <Deliveries deliveries={trace.deliveries} />
              <Provenance trace={trace} />
              <Assembly trace={trace} />
            </div>
          </div>
        </>
      )}
    </LiveView>
  );
}
