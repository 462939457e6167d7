import type { Overview, TraceList } from '../../src/admin/api.js';
import { EmptyState } from '../parts/layout.js';
import { LiveView } from '../parts/live-view.js';
import { overviewLink, queryString, type TraceQuery, tracesLink } from '../route.js';
import { useLive } from '../use-live.js';
import { Filters, isFiltered } from './filters.js';
import { TraceTable } from './table.js';

function NoTraces({ query }: { query: TraceQuery }) {
  if (query.cursor) return <EmptyState>No older trace is kept.</EmptyState>;
  if (isFiltered(query)) return <EmptyState>No recent trace matches these filters.</EmptyState>;
  return (
    <EmptyState>
      No trace has finished lately. <a href={overviewLink()}>The overview</a> says what is arriving.
    </EmptyState>
  );
}

/** `source` is the request that returned `list`. As the table's key, it unpauses the table when the request changes. */
function TraceBrowser({ query, list, source }: { query: TraceQuery; list: TraceList; source?: string }) {
  const evaluators = useLive<Overview>('overview?window=15m').last?.data.evaluators ?? [];
  const toTop = () => scrollTo(0, 0);
  return (
    <>
      <header class="heading">
        <h1>Traces</h1>
        <Filters query={query} evaluators={evaluators.map(({ name }) => name)} services={list.services} />
      </header>
      {list.traces.length > 0 ? <TraceTable key={source} traces={list.traces} /> : <NoTraces query={query} />}
      <nav class="paging" aria-label="More traces">
        {query.cursor && <a href={tracesLink({ ...query, cursor: '' })}>Newest</a>}
        {list.cursor !== null && (
          <a href={tracesLink({ ...query, cursor: list.cursor })} onClick={toTop}>
            Older
          </a>
        )}
      </nav>
    </>
  );
}

export function TracesPage({ query }: { query: TraceQuery }) {
  const live = useLive<TraceList>(`traces${queryString({ ...query, limit: '50' })}`);
  return (
    <LiveView live={live}>{(list) => <TraceBrowser query={query} list={list} source={live.last?.path} />}</LiveView>
  );
}
