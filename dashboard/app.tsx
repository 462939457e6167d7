import { useEffect, useRef } from 'preact/hooks';
import icon from './icon.svg';
import { OverviewPage } from './overview/page.js';
import { JumpToTrace } from './parts/jump-to-trace.js';
import { overviewLink, tracesLink, useRoute } from './route.js';
import { TracePage } from './trace/page.js';
import { TracesPage } from './traces/page.js';

export function App() {
  const route = useRoute();
  const main = useRef<HTMLElement>(null);
  const title = route.page === 'trace' ? `Trace ${route.id}` : { overview: 'Overview', traces: 'Traces' }[route.page];
  const shownTitle = useRef(title);

  useEffect(() => {
    document.title = `${title} · evalcol`;
    if (shownTitle.current === title) return;
    // Act like a page load, so that the keyboard and screen readers start at the top of the new page.
    shownTitle.current = title;
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [title]);

  return (
    <>
      <header class="top">
        <span class="brand">
          <img src={icon} alt="" width="24" height="24" />
          evalcol
        </span>
        <nav aria-label="Pages">
          <a href={overviewLink()} aria-current={route.page === 'overview' && 'page'}>
            Overview
          </a>
          <a href={tracesLink()} aria-current={route.page !== 'overview' && 'page'}>
            Traces
          </a>
        </nav>
        <JumpToTrace />
      </header>
      <main ref={main} tabIndex={-1}>
        {route.page === 'overview' && <OverviewPage window={route.window} />}
        {route.page === 'traces' && <TracesPage query={route.query} />}
        {route.page === 'trace' && <TracePage key={route.id} id={route.id} />}
      </main>
    </>
  );
}
