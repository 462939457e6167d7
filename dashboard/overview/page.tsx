import type { Overview, TraceList } from '../../src/admin/api.js';
import { bytes, clock, coarseDuration } from '../format.js';
import { Section } from '../parts/layout.js';
import { LiveView } from '../parts/live-view.js';
import { overviewLink, type TimeWindow, tracesLink, WINDOWS } from '../route.js';
import { TraceTable } from '../traces/table.js';
import { useLive } from '../use-live.js';
import { Evaluators } from './evaluators.js';
import { Exporters } from './exporters.js';
import { FirstTrace } from './first-trace.js';
import { Drops, HealthBadge, Warnings } from './health.js';
import { sinceStart } from './since-start.js';
import { Limits, Spend } from './spend.js';
import { Totals, Traffic } from './traffic.js';

function Heading({ overview, window, isLive }: { overview: Overview; window: TimeWindow; isLive: boolean }) {
  return (
    <header class="heading">
      <h1>Overview</h1>
      {isLive && <HealthBadge health={overview.health} />}
      {overview.started_at > (overview.times[0] ?? 0) && (
        <small>Counted since it started, at {clock(overview.started_at)}</small>
      )}
      <nav class="segments" aria-label="Window">
        {Object.entries(WINDOWS).map(([each, length]) => (
          <a key={each} href={overviewLink(each)} title={`The last ${length}`} aria-current={each === window}>
            {each}
          </a>
        ))}
      </nav>
    </header>
  );
}

function Activity({ overview, latest }: { overview: Overview; latest: TraceList['traces'] }) {
  return (
    <>
      <Totals overview={overview} />
      <Traffic overview={overview} />
      <Evaluators evaluators={overview.evaluators} times={overview.times} />
      <div class="columns">
        <Spend spend={overview.spend} />
        <Limits overview={overview} />
        <div class="stack">
          <Exporters exporters={overview.exporters} />
          <Drops drops={overview.drops} />
        </div>
      </div>
      {latest.length > 0 && (
        <Section title="Recent traces" aside={<a href={tracesLink()}>All traces</a>}>
          <TraceTable traces={latest} />
        </Section>
      )}
    </>
  );
}

/** Whether to show the first-trace guide. After a restart there may be earlier traces and backlogs but no new span. */
function isUnused({ health, exporters, drops }: Overview, latest: TraceList['traces']): boolean {
  const hasRecords = exporters.some(({ backlog, dead_letters }) => backlog + dead_letters > 0);
  return health.last_span_at === null && health.open_traces + latest.length + drops.length === 0 && !hasRecords;
}

export function OverviewPage({ window }: { window: TimeWindow }) {
  const live = useLive<Overview>(`overview?window=${window}`);
  const list = useLive<TraceList>('traces?limit=8');
  const latest = list.last?.data.traces ?? [];
  function retry() {
    live.retry();
    list.retry();
  }
  return (
    <LiveView live={{ ...live, retry }}>
      {(overview) => (
        <>
          <Heading overview={overview} window={window} isLive={live.problem === null} />
          <Warnings health={overview.health} />
          {isUnused(overview, latest) ? (
            <FirstTrace overview={overview} />
          ) : (
            <Activity overview={sinceStart(overview)} latest={latest} />
          )}
          <footer>
            evalcol {overview.version} · up {coarseDuration(overview.now - overview.started_at)} ·{' '}
            {bytes(overview.health.stored_bytes)} of spans on disk
          </footer>
        </>
      )}
    </LiveView>
  );
}
