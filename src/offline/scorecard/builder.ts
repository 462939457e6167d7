import { createRequire } from 'node:module';
import { makesScores } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import { asNumber, dig } from '../../lib/json.js';
import { COST_GAPS, type Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import { counted } from '../figures.js';
import type { RunCounters } from '../run-counters.js';
import { Measurements } from '../statistics/distribution.js';
import { KeyIndex } from '../statistics/key-index.js';
import { gateReasons } from './gate.js';
import { quoteAsItIs, quoteMasked } from './quotes.js';
import { SCHEMA_VERSION, type Scorecard, type Section } from './scorecard.js';
import { SectionTally } from './section-tally.js';
import { LEFT_OUT, processorWarnings, sectionWarnings } from './warnings.js';

const { version } = createRequire(import.meta.url)('../../../package.json') as { version: string };

/** Code that makes up a name for each row must not make a section for each. The rest go under the evaluator's own. */
const MOST_NAMES = 200;

export interface Heading
  extends Pick<Scorecard, 'title' | 'metadata' | 'generated_at' | 'summary_scores' | 'warnings'> {
  readonly isGated: boolean;
  /** Reasons for which the gate cannot pass, whatever the scores. */
  readonly doubts: readonly string[];
  readonly k: number;
  /** By the name of a score or an evaluator. They stand above the config's. */
  readonly thresholds: ReadonlyMap<string, number>;
}

/** Makes a scorecard of results as they stream by. */
export class ScorecardBuilder {
  readonly #processors: Config['processors'];
  readonly #counters: RunCounters;
  readonly #leakChecks: ReadonlySet<string>;
  /** By evaluator, and then by the score's name. */
  readonly #tallies = new Map<string, Map<string, SectionTally>>();
  readonly #cases = new KeyIndex();
  readonly #costs = new Measurements();
  readonly #latencies = new Measurements();
  readonly #counts = { rows: 0, failedRuns: 0, lowerBounds: 0, unpricedScores: 0 };

  constructor({ processors, pipelines }: Config, counters: RunCounters) {
    this.#processors = processors.filter(({ id }) => pipelines.some((each) => each.processors.includes(id)));
    this.#counters = counters;
    const evaluators = this.#processors.filter(({ definition }) => makesScores(definition));
    this.#leakChecks = new Set(
      evaluators.filter(({ definition }) => definition.type === 'pii').map(({ name }) => name),
    );
    for (const { name } of evaluators) this.#tallyOf({ name });
  }

  add(updates: readonly Run[]): void {
    // A row's slow scores come in later updates of the same batch.
    const leaking = new Set<string>();
    for (const { row, scores } of updates)
      if (scores.some(({ name, passed }) => passed === false && this.#leakChecks.has(name))) leaking.add(row.id);

    for (const update of updates) {
      const { row, scores, isNew, revision } = update;
      if (isNew && revision === undefined) this.#addRow(row);
      const groups = new Map<SectionTally, Score[]>();
      for (const score of scores) {
        const tally = this.#tallyOf(score);
        if (!groups.get(tally)?.push(score)) groups.set(tally, [score]);
        if (score.metadata.cost_usd === null && 'rubric_hash' in score.metadata) this.#counts.unpricedScores++;
      }
      for (const [tally, group] of groups) tally.add(group, update, leaking.has(row.id) ? quoteMasked : quoteAsItIs);
    }
  }

  finish(heading: Heading): Scorecard {
    const { title, generated_at, metadata, summary_scores, isGated } = heading;
    const { rows, failedRuns, lowerBounds, unpricedScores } = this.#counts;
    const evaluators = [...this.#tallies].flatMap(([evaluator, named]) => this.#sectionsOf(evaluator, named, heading));
    const strangers = [...heading.thresholds.keys()].filter(
      (name) => !evaluators.some((each) => each.name === name || each.evaluator === name),
    );
    const reasons = [
      ...heading.doubts,
      ...strangers.map((name) => `${name}: it has a threshold, but no score has that name`),
      ...gateReasons(evaluators),
    ];
    const costs = this.#costs.describe();
    const isUnchecked = failedRuns > 0 && !evaluators.some(({ type }) => type === 'no_errors');
    return {
      schema_version: SCHEMA_VERSION,
      evalcol_version: version,
      title,
      generated_at,
      metadata,
      gate: { enforced: isGated, passed: reasons.length === 0, reasons },
      rows,
      failed_runs: failedRuns,
      cost_usd: costs && { ...costs, lower_bound_rows: lowerBounds },
      latency_ms: this.#latencies.describe(),
      // Judges are charged in whole nano-dollars, so this only removes the noise of adding fractions.
      judge_spend_usd: Number(this.#counters.total('judge_spend_usd').toFixed(9)),
      judge_unpriced_scores: unpricedScores,
      evaluators,
      summary_scores,
      warnings: [
        ...heading.warnings,
        ...evaluators.flatMap(sectionWarnings),
        ...processorWarnings(this.#processors, this.#counters),
        ...(isUnchecked
          ? [`${counted(failedRuns, 'run')} ended in an error. Add no_errors to count that as a failure`]
          : []),
      ],
    };
  }

  #addRow({ error, cost_usd, latency_ms, flags }: Row): void {
    this.#counts.rows++;
    if (error) this.#counts.failedRuns++;
    // A health check or a judge's own call is no run of the agent.
    if (flags.includes('not_llm') || flags.includes('judge_call')) return;
    this.#latencies.add(latency_ms);
    this.#costs.add(cost_usd);
    if (cost_usd !== null && flags.some((flag) => COST_GAPS.includes(flag))) this.#counts.lowerBounds++;
  }

  #tallyOf({ name, evaluator = name }: Pick<Score, 'name' | 'evaluator'>): SectionTally {
    let named = this.#tallies.get(evaluator);
    if (!named) {
      named = new Map([[evaluator, new SectionTally(this.#cases)]]);
      this.#tallies.set(evaluator, named);
    }
    if (!named.has(name) && named.size <= MOST_NAMES) named.set(name, new SectionTally(this.#cases));
    return named.get(name) ?? (named.get(evaluator) as SectionTally);
  }

  #sectionsOf(evaluator: string, named: ReadonlyMap<string, SectionTally>, { k, thresholds }: Heading): Section[] {
    const configured = this.#processors.find(({ name, definition }) => name === evaluator && makesScores(definition));
    const left_out = Object.fromEntries(
      Object.keys(LEFT_OUT)
        .map((outcome) => [outcome, this.#counters.total('evaluations', { evaluator, outcome })] as const)
        .filter(([, rows]) => rows > 0),
    );
    // Code that names its scores gives none when it throws, so that error belongs to each of them.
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
