import type { Overview, Series } from '../../src/admin/api.js';
import { coarseDuration, count, dollars, percent, plural, sum } from '../format.js';
import { Tile } from '../parts/layout.js';
import { tracesLink } from '../route.js';
import { Chart, COUNTS } from './chart.js';

/** A shorter lag is the ordinary wait for the next batch. */
const SHOW_LAG_FROM_MS = 1000;

export function Totals({ overview: { traffic, health, evaluators, spend, exporters, now } }: { overview: Overview }) {
  const passed = sum(evaluators.map((each) => each.passed));
  const failed = sum(evaluators.map((each) => each.failed));
  const costs = spend.map((each) => each.cost_usd);
  const unpriced = sum(spend.map((each) => each.unpriced_calls));
  const cost = costs.some((each) => each !== null) ? sum(costs) : null;
  return (
    <div class="tiles">
      <Tile title="Traces finished" value={count(sum(traffic.traces))}>
        {count(health.open_traces)} open
        {health.lag_ms >= SHOW_LAG_FROM_MS && ` · ${coarseDuration(health.lag_ms)} behind`}
        {health.last_span_at !== null && ` · last span ${coarseDuration(now - health.last_span_at)} ago`}
      </Tile>
      <Tile title="Checks passed" value={passed + failed > 0 ? percent(passed / (passed + failed)) : 'no verdicts'}>
        {count(passed)} passed · <a href={tracesLink({ failing: '*' })}>{count(failed)} failed</a>
      </Tile>
      <Tile title="Agent spend" value={spend.length > 0 ? dollars(cost, unpriced > 0) : 'no calls'}>
        {plural(sum(spend.map((each) => each.calls)), 'model call')}
        {unpriced > 0 && ` · ${count(unpriced)} unpriced`}
      </Tile>
      <Tile title="Waiting for delivery" value={count(sum(exporters.map((each) => each.backlog)))}>
        {plural(sum(exporters.map((each) => each.delivered)), 'record')} delivered
      </Tile>
    </div>
  );
}

interface CountsProps extends Pick<Overview, 'times'> {
  readonly title: string;
  readonly noun: string;
  readonly values: Series;
}

function Counts({ title, noun, times, values }: CountsProps) {
  const [first = 0, second = 0] = times;
  const label = `${title} per ${coarseDuration(second - first).replace(/ 0 \w+$/, '')}`;
  function describe(bucket: number) {
    const value = values[bucket];
    return typeof value === 'number' ? plural(value, noun) : 'not running';
  }
  return (
    <div class="card plot">
      <header>
        <h3>{label}</h3>
        <small>{count(sum(values))} in all</small>
      </header>
      <Chart kind={COUNTS} label={label} times={times} series={[values]} describe={describe} />
    </div>
  );
}

export function Traffic({ overview: { traffic, times } }: { overview: Overview }) {
  return (
    <section class="plots" aria-label="Traffic">
      <Counts title="Spans received" noun="span" times={times} values={traffic.spans} />
      <Counts title="Traces finished" noun="trace" times={times} values={traffic.traces} />
      {sum(traffic.refused_requests) > 0 && (
        <Counts title="Requests refused" noun="request" times={times} values={traffic.refused_requests} />
      )}
    </section>
  );
}
