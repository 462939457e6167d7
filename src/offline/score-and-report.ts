import { rm } from 'node:fs/promises';
import { CounterStore } from '../component/counter-store.js';
import type { Host } from '../component/host.js';
import type { Config } from '../config/load.js';
import { asFields } from '../lib/json.js';
import type { Run } from '../model/run.js';
import { Backfill } from './export/backfill.js';
import type { ExportReport } from './export/backfill-sender.js';
import type { Inputs } from './inputs.js';
import {
  appendRecords,
  appendScorecards,
  type Destination,
  experimentFile,
  pathsOf,
  recordsFile,
  StagedFiles,
} from './output.js';
import { scoreInputs } from './score-inputs.js';
import { ScorecardBuilder, type ScorecardOptions } from './scorecard/builder.js';
import { toJUnit } from './scorecard/junit.js';
import type { Scorecard, SummaryScore } from './scorecard/scorecard.js';

type Later<Value> = Value | Promise<Value>;

export interface Assignment extends Destination, ScorecardOptions {
  readonly inputs: Inputs;
  readonly config: Config;
  readonly host: Host;
  /** Set to false to ignore the evaluators' `sample`, and score every row. */
  readonly sample?: boolean | undefined;
  /** Sends the pipelines' scores through the exporters. The config must have been loaded with `export`. */
  readonly export?: boolean | undefined;
  /** Milliseconds for which an exporter may deliver nothing before the export gives up. */
  readonly exportTimeout?: number | undefined;
  /** Sees each batch, which has all the scores of its rows. A list that it returns is recorded in the batch's place. */
  readonly onUpdates?: ((updates: readonly Run[]) => Later<readonly Run[] | undefined> | Later<void>) | undefined;
  /** Called once, after the last batch. */
  readonly summarize?: (() => Later<readonly SummaryScore[]>) | undefined;
}

export interface Report {
  readonly scorecard: Scorecard;
  readonly files: readonly string[];
  readonly exports: readonly ExportReport[];
}

const EXPORT_TIMEOUT_MS = 60_000;

/** Scores the inputs, builds the scorecard, and writes and exports what was asked for. It prints nothing. */
export async function scoreAndReport(assignment: Assignment): Promise<Report> {
  const { inputs, out, junit, gate, sample = true, onUpdates } = assignment;
  const config = gate || !sample ? withoutSampling(assignment.config) : assignment.config;
  const counters = new CounterStore();
  const host = { ...assignment.host, counters };
  const builder = new ScorecardBuilder(config, counters);
  const backfill = assignment.export
    ? new Backfill(config, host, assignment.exportTimeout ?? EXPORT_TIMEOUT_MS)
    : undefined;
  const drafts = await StagedFiles.open(pathsOf(assignment));
  try {
    for await (const scored of scoreInputs(inputs, config, host, undefined, backfill)) {
      const returned = await onUpdates?.(scored);
      const updates = Array.isArray(returned) ? returned : scored;
      builder.add(updates);
      if (out !== undefined) await appendRecords(drafts, out, updates);
    }
    const generatedAt = new Date(host.clock.date()).toISOString();
    const scorecard = builder.finish(assignment, inputs, generatedAt, (await assignment.summarize?.()) ?? []);
    if (out !== undefined) await appendScorecards(drafts, out, scorecard);
    if (junit !== undefined) await drafts.append(junit, toJUnit(scorecard));
    const files = await drafts.publish(out && recordsFile(out, 'alerts'));
    // An earlier experiment's report would be mistaken for the report of these results.
    if (out !== undefined) await rm(experimentFile(out), { force: true });
    return { scorecard, files, exports: (await backfill?.finish()) ?? [] };
  } finally {
    await drafts.discard();
    await backfill?.close();
  }
}

export function withoutSampling(config: Config): Config {
  const processors = config.processors.map((each) =>
    each.definition.role === 'evaluator' ? { ...each, config: { ...asFields(each.config), sample: 1 } } : each,
  );
  return { ...config, processors };
}
