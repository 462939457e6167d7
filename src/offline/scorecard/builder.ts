import { createRequire } from 'node:module';
import type { CounterStore } from '../../component/counter-store.js';
import { makesScores } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import { asNumber, dig, type Fields } from '../../lib/json.js';
import { groupBy } from '../../lib/lists.js';
import { CallIndex } from '../../model/call-index.js';
import { COST_GAPS } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import { counted } from '../format.js';
import type { Inputs } from '../inputs.js';
import { Measurements } from '../statistics/distribution.js';
import { KeyIndex } from '../statistics/key-index.js';
import { usedProcessors } from '../used-processors.js';
import { gateReasons } from './gate.js';
import { quoteMasked, quoteUnmasked } from './quotes.js';
import { SCHEMA_VERSION, type Scorecard, type Section, type SummaryScore } from './scorecard.js';
import { SectionTally } from './section-tally.js';
import { LEFT_OUT, processorWarnings, sectionWarnings } from './warnings.js';

const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

/** User code could invent a score name for each row. Names past this limit are counted under the evaluator's name. */
const MAX_SCORE_NAMES = 200;

const DEFAULT_K = 2;

export interface ScorecardOptions {
  readonly title?: string | undefined;
  readonly metadata?: Fields | undefined;
  /** Whether the caller will act on the gate. If so, every row is scored, whatever `sample` says. */
  readonly gate?: boolean | undefined;
  /** The k of pass^k. */
  readonly passK?: number | undefined;
  /** Pass rates that the gate needs, by the name of a score or an evaluator. They override the config's. */
  readonly thresholds?: Readonly<Record<string, number>> | undefined;
}

/** Builds a scorecard from results, one batch at a time. */
export class ScorecardBuilder {
  readonly #processors: Config['processors'];
  readonly #counters: CounterStore;
  readonly #piiEvaluators: ReadonlySet<string>;
  /** The tallies by evaluator, and then by score name. */
  readonly #tallies = new Map<string, Map<string, SectionTally>>();
  readonly #cases = new KeyIndex();
  readonly #costs = new Measurements();
  readonly #calls = new CallIndex();
  readonly #latencies = new Measurements();
  readonly #counts = { rows: 0, failedRuns: 0, lowerBounds: 0, unpricedScores: 0 };

  constructor(config: Config, counters: CounterStore) {
    this.#processors = usedProcessors(config);
    this.#counters = counters;
    const evaluators = this.#processors.filter(({ definition }) => makesScores(definition));
    this.#piiEvaluators = new Set(
      evaluators.filter(({ definition }) => definition.type === 'pii').map(({ name }) => name),
    );
    for (const { name } of evaluators) this.#tallyOf({ name });
  }

  add(updates: readonly Run[]): void {
    // A row's slow scores come in separate updates of the batch, so the rows that failed `pii` are found first.
    const rowsWithPii = new Set<string>();
    for (const { row, scores } of updates)
      if (scores.some(({ name, passed }) => passed === false && this.#piiEvaluators.has(name))) rowsWithPii.add(row.id);

    for (const update of updates) {
      const { row, scores, isNew, revision } = update;
      if (isNew && revision === undefined) this.#addRow(update);
      for (const { metadata } of scores)
        if (metadata.cost_usd === null && 'rubric_hash' in metadata) this.#counts.unpricedScores++;
      for (const [tally, group] of groupBy(scores, (score) => this.#tallyOf(score)))
        tally.add(group, update, rowsWithPii.has(row.id) ? quoteMasked : quoteUnmasked);
    }
  }

  finish(
    options: ScorecardOptions,
    inputs: Inputs,
    generated_at: string,
    summary_scores: readonly SummaryScore[],
  ): Scorecard {
    const { title = 'Scorecard', metadata = {}, gate = false, passK = DEFAULT_K } = options;
    const thresholds = new Map(Object.entries(options.thresholds ?? {}));
    const { rows, failedRuns, lowerBounds, unpricedScores } = this.#counts;
    const evaluators = [...this.#tallies].flatMap(([evaluator, named]) =>
      this.#sectionsOf(evaluator, named, thresholds, passK),
    );
    const unknownNames = [...thresholds.keys()].filter(
      (name) => !evaluators.some((each) => each.name === name || each.evaluator === name),
    );
    const reasons = [
      ...(inputs.gateBlockers ?? []),
      ...unknownNames.map((name) => `${name}: it has a threshold, but no score has that name`),
      ...gateReasons(evaluators),
    ];
    const costs = this.#costs.describe();
    const warnings = [
      ...inputs.warnings,
      ...evaluators.flatMap(sectionWarnings),
      ...processorWarnings(this.#processors, this.#counters),
    ];
    if (failedRuns > 0 && !evaluators.some(({ type }) => type === 'no_errors'))
      warnings.push(`${counted(failedRuns, 'run')} ended in an error. Add no_errors to count that as a failure`);
    return {
      schema_version: SCHEMA_VERSION,
      evalcol_version: version,
      title,
      generated_at,
      metadata,
      gate: { enforced: gate, passed: reasons.length === 0, reasons },
      rows,
      failed_runs: failedRuns,
      cost_usd: costs && { ...costs, lower_bound_rows: lowerBounds },
      latency_ms: this.#latencies.describe(),
      // Judge costs are whole nanodollars, so this rounding removes only floating-point error.
      judge_spend_usd: Number(this.#counters.total('judge_spend_usd').toFixed(9)),
      judge_unpriced_scores: unpricedScores,
      evaluators,
      summary_scores,
      warnings,
    };
  }

  #addRow({ row: { error, cost_usd, latency_ms, flags }, calls = [] }: Run): void {
    this.#counts.rows++;
    if (error) this.#counts.failedRuns++;
    // A health check or a judge's own call is not a run of the agent, so its cost and latency do not count.
    if (flags.includes('not_llm') || flags.includes('judge_call')) return;
    this.#latencies.add(latency_ms);
    this.#costs.add(cost_usd);
    // Each row keeps the cost of a call that two traces recorded, and the total has it once.
    for (const call of calls) this.#costs.deduct((this.#calls.count('', call).surplus?.nanodollars ?? 0) / 1e9);
    if (cost_usd !== null && flags.some((flag) => COST_GAPS.includes(flag))) this.#counts.lowerBounds++;
  }

  #tallyOf({ name, evaluator = name }: Pick<Score, 'name' | 'evaluator'>): SectionTally {
    let named = this.#tallies.get(evaluator);
    if (!named) {
      named = new Map([[evaluator, new SectionTally(this.#cases)]]);
      this.#tallies.set(evaluator, named);
    }
    if (!named.has(name) && named.size <= MAX_SCORE_NAMES) named.set(name, new SectionTally(this.#cases));
    return named.get(name) ?? (named.get(evaluator) as SectionTally);
  }

  #sectionsOf(
    evaluator: string,
    named: ReadonlyMap<string, SectionTally>,
    thresholds: ReadonlyMap<string, number>,
    k: number,
  ): Section[] {
    const configured = this.#processors.find(({ name, definition }) => name === evaluator && makesScores(definition));
    const left_out = Object.fromEntries(
      Object.keys(LEFT_OUT)
        .map((outcome) => [outcome, this.#counters.total('evaluations', { evaluator, outcome })] as const)
        .filter(([, rows]) => rows > 0),
    );
    // User code that names its own scores returns none when it throws, so that error counts against each of them.
    const own = named.get(evaluator) as SectionTally;
    const isOnlyParent = named.size > 1 && !own.hasScored;
    return [...named].flatMap(([name, tally]) => {
      if (tally === own && isOnlyParent) return [];
      if (tally !== own) tally.inherit(own);
      const threshold =
        thresholds.get(name) ?? thresholds.get(evaluator) ?? asNumber(dig(configured?.config, 'threshold'));
      return tally.finish(name, { evaluator, type: configured?.definition.type ?? null, left_out, threshold, k });
    });
  }
}
