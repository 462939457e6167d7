import { createRequire } from 'node:module';
import type { CounterDelta } from '../component/counter-store.js';
import { formatDuration } from '../component/settings.js';
import { wilson } from '../offline/statistics/rates.js';
import type { EvaluatorInfo } from '../pipelines/wiring.js';
import { describeCatalogue } from '../pricing/catalogue-file.js';
import type { Inspector } from '../service/query/inspector.js';
import type { Service } from '../service/service.js';
import type { EvaluatorOverview, ExporterOverview, ModelSpend, Overview } from './api.js';
import type { Period } from './timeline.js';

const { version } = createRequire(import.meta.url)('../../package.json') as { version: string };
const MAX_KEYS = 10;
const WARN_AT_LAG_MS = 10_000;

export async function overview(
  service: Service,
  inspector: Inspector,
  period: Period,
  { now, startedAt }: { readonly now: number; readonly startedAt: number },
): Promise<Overview> {
  const { times, buckets, whole } = period;
  const status = service.status();
  const series = (read: (bucket: CounterDelta) => number) => buckets.map((bucket) => bucket && read(bucket));
  const evaluators = inspector.evaluators.map((each) => evaluatorOverview(each, period, status.lanes[each.id] ?? 0));
  const exporters = inspector.deliveryReports().map(({ id, records, age, rejected, fault }): ExporterOverview => {
    const { delivered = 0, dropped = 0 } = whole.by('exports', 'outcome', { exporter: id });
    return { id, backlog: records, oldest_age_ms: age, delivered, dead_letters: rejected, dropped, fault };
  });
  const spend = spendOf(whole);
  return {
    version,
    now,
    started_at: startedAt,
    receivers: service.urls,
    health: {
      refusal: status.refusal ?? null,
      open_traces: status.openTraces,
      stored_bytes: status.storedBytes,
      lag_ms: status.lag,
      last_span_at: inspector.stats.lastSpanAt,
      warnings: [...lagWarning(status.lag), ...warningsOf(evaluators, exporters, spend, whole.total('traces'))],
    },
    times,
    traffic: {
      spans: series((bucket) => bucket.total('received', { item: 'span' })),
      traces: series((bucket) => bucket.total('traces')),
      refused_requests: series((bucket) => {
        const { accepted: _, partial: __, discarded: ___, ...refused } = bucket.by('requests', 'outcome');
        return sum(refused);
      }),
    },
    drops: Object.keys(whole.by('dropped', 'item')).flatMap((item) =>
      Object.entries(whole.by('dropped', 'reason', { item })).map(([reason, count]) => ({ item, reason, count })),
    ),
    evaluators,
    spend,
    budgets: (await inspector.budgets())
      .filter(({ budget }) => budget.unit === 'usd')
      .map(({ budget: { name, limit, window }, standings }) => ({
        name,
        limit_usd: limit,
        window: window === undefined ? null : formatDuration(window),
        keys: standings
          .filter(({ spent }) => spent > 0)
          .sort((a, b) => b.spent - a.spent)
          .slice(0, MAX_KEYS)
          .map(({ key, spent, isOver }) => ({ key, spent_usd: spent, is_over: isOver })),
      })),
    judges: (await inspector.judges()).map(({ name, model, cap }) => {
      const calls = whole.by('judge_calls', 'outcome', { judge: name });
      const spent = whole.total('judge_spend_usd', { judge: name });
      return { name, model, calls, spent_usd: spent === 0 && calls.answered ? null : spent, cap };
    }),
    exporters,
  };
}

const sum = (counts: Readonly<Record<string, number>>) => Object.values(counts).reduce((a, b) => a + b, 0);

function evaluatorOverview(info: EvaluatorInfo, { buckets, whole }: Period, pending: number): EvaluatorOverview {
  const { name, type, threshold } = info;
  const outcomesIn = (delta: CounterDelta | null) => delta?.by('evaluations', 'outcome', { evaluator: name }) ?? {};
  const rateOf = ({ passed = 0, failed = 0 }: Readonly<Record<string, number>>) =>
    passed + failed === 0
      ? { pass_rate: null, interval: null }
      : { pass_rate: passed / (passed + failed), interval: wilson(passed, passed + failed) };
  const { passed = 0, failed = 0, scored = 0, skipped = 0, error = 0, ...left_out } = outcomesIn(whole);
  const rates = buckets.map((bucket) => rateOf(outcomesIn(bucket)));
  return {
    ...{ name, type, threshold, passed, failed, unjudged: scored, skipped, errors: error, left_out, pending },
    ...rateOf({ passed, failed }),
    series: {
      pass_rate: rates.map(({ pass_rate }) => pass_rate),
      low: rates.map(({ interval }) => interval?.[0] ?? null),
      high: rates.map(({ interval }) => interval?.[1] ?? null),
    },
  };
}

function spendOf(whole: CounterDelta): ModelSpend[] {
  return Object.keys({ ...whole.by('model_calls', 'model'), ...whole.by('model_spend_usd', 'model') })
    .map((model) => {
      const { priced = 0, unpriced = 0 } = whole.by('model_calls', 'outcome', { model });
      const usd = Math.max(0, whole.total('model_spend_usd', { model }));
      const cost_usd = usd === 0 && unpriced > 0 ? null : Number(usd.toFixed(9));
      return { model, calls: priced + unpriced, unpriced_calls: unpriced, cost_usd };
    })
    .sort((a, b) => (b.cost_usd ?? 0) - (a.cost_usd ?? 0));
}

function lagWarning(lag: number): string[] {
  if (lag < WARN_AT_LAG_MS) return [];
  const behind = `Scoring is ${Math.round(lag / 1000)} s behind.`;
  return [`${behind} Spans wait on disk until it catches up, and budget alerts may come as late.`];
}

function warningsOf(
  evaluators: readonly EvaluatorOverview[],
  exporters: readonly ExporterOverview[],
  spend: readonly ModelSpend[],
  traces: number,
): string[] {
  const ofEvaluator = ({ name, passed, failed, unjudged, skipped, errors, left_out, pending }: EvaluatorOverview) => {
    // Sampling leaves rows out on purpose, so it is no reason for a warning.
    const { not_sampled: _, ...unmet } = left_out;
    const reasons = Object.entries({ ...unmet, skipped, errors }).filter(([, count]) => count > 0);
    if (passed + failed + unjudged + pending === 0 && reasons.length > 0)
      return `${name} has scored nothing (${reasons.map(([reason, count]) => `${reason}: ${count}`).join(', ')}).`;
    return errors > 0 ? `${name} could not run on ${errors} row(s).` : [];
  };
  return [
    ...(traces > 0 && evaluators.length === 0 ? ['No pipeline has an evaluator.'] : []),
    ...evaluators.flatMap(ofEvaluator),
    ...exporters.flatMap(({ id, fault, dead_letters, dropped }) => [
      ...(fault ? [`${id} is not delivering: ${fault}`] : []),
      ...(dead_letters > 0 ? [`${id} had ${dead_letters} record(s) rejected. See "evalcol outbox".`] : []),
      ...(dropped > 0 ? [`${id} has dropped ${dropped} record(s).`] : []),
    ]),
    ...spend.flatMap(({ model, unpriced_calls }) =>
      unpriced_calls > 0
        ? `${unpriced_calls} call(s) to ${model} have no price or no usage, and are not in the spend in full. Prices are from ${describeCatalogue()}.`
        : [],
    ),
  ];
}
