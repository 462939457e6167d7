import type { Overview, Series } from '../../src/admin/api.js';

const MIN_BUCKETS = 12;

/** Drops the buckets from before the process started, so that charts are not mostly blank soon after a start. */
export function sinceStart(overview: Overview): Overview {
  const { spans, traces, refused_requests } = overview.traffic;
  const kept = Math.max(spans.filter((count) => count !== null).length, MIN_BUCKETS);
  const trim = (values: Series) => values.slice(-kept);
  return {
    ...overview,
    times: overview.times.slice(-kept),
    traffic: { spans: trim(spans), traces: trim(traces), refused_requests: trim(refused_requests) },
    evaluators: overview.evaluators.map(({ series: { pass_rate, low, high }, ...evaluator }) => ({
      ...evaluator,
      series: { pass_rate: trim(pass_rate), low: trim(low), high: trim(high) },
    })),
  };
}
