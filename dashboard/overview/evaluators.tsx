import type { EvaluatorOverview, Overview } from '../../src/admin/api.js';
import { count, percent, plural, words } from '../format.js';
import { Badge, EmptyState, Section } from '../parts/layout.js';
import { tracesLink } from '../route.js';
import { Chart, RATES } from './chart.js';

const range = (low: number, high: number) => `${percent(low)} to ${percent(high)}`;

/** Compares the confidence interval with the threshold, so that a few lucky rows do not look like a pass. */
function Threshold({ threshold, interval }: Pick<EvaluatorOverview, 'threshold' | 'interval'>) {
  if (threshold === null || interval === null) return null;
  if (interval[0] >= threshold) return <Badge tone="good">above {percent(threshold)}</Badge>;
  if (interval[1] < threshold) return <Badge tone="bad">below {percent(threshold)}</Badge>;
  return <Badge>needs {percent(threshold)}</Badge>;
}

function Tally({ evaluator }: { evaluator: EvaluatorOverview }) {
  const { name, passed, failed, unjudged, skipped, errors, pending, left_out } = evaluator;
  return (
    <p class="tally">
      <span>{count(passed)} passed</span>
      {failed > 0 && (
        <a class="bad" href={tracesLink({ failing: name })}>
          {count(failed)} failed
        </a>
      )}
      {unjudged > 0 && <span>{count(unjudged)} without a verdict</span>}
      {skipped > 0 && <span class="unsure">{count(skipped)} skipped</span>}
      {errors > 0 && <span class="unsure">{plural(errors, 'error')}</span>}
      {pending > 0 && <span>{count(pending)} pending</span>}
      {Object.entries(left_out).map(([reason, rows]) => (
        <span key={reason}>
          {count(rows)} left out ({words(reason)})
        </span>
      ))}
    </p>
  );
}

function Evaluator({ evaluator, times }: { evaluator: EvaluatorOverview } & Pick<Overview, 'times'>) {
  const { name, type, pass_rate, interval, threshold, series } = evaluator;
  function describe(bucket: number) {
    const [rate, low, high] = [series.pass_rate[bucket], series.low[bucket], series.high[bucket]];
    if (typeof rate !== 'number' || typeof low !== 'number' || typeof high !== 'number') return 'no verdicts';
    return `${percent(rate)} (${range(low, high)})`;
  }
  return (
    <article class="card plot" aria-label={name}>
      <header>
        <h3>
          {name} {type !== name && <small>{type}</small>}
        </h3>
        <Threshold threshold={threshold} interval={interval} />
      </header>
      <p class="rate">
        <strong>{pass_rate === null ? 'no verdicts' : percent(pass_rate)}</strong>{' '}
        {interval && <small>{range(...interval)}</small>}
      </p>
      <Chart
        kind={RATES}
        label={`Pass rate of ${name} over time`}
        times={times}
        series={[series.pass_rate, series.low, series.high, times.map(() => threshold)]}
        describe={describe}
      />
      <Tally evaluator={evaluator} />
    </article>
  );
}

export function Evaluators({ evaluators, times }: Pick<Overview, 'evaluators' | 'times'>) {
  return (
    <Section title="Evaluators" aside="Pass rate, with its 95% interval shaded">
      {evaluators.length === 0 && <EmptyState>No evaluator is configured, so nothing is scored.</EmptyState>}
      <div class="plots evaluators">
        {evaluators.map((evaluator) => (
          <Evaluator key={evaluator.name} evaluator={evaluator} times={times} />
        ))}
      </div>
    </Section>
  );
}
