import { localClaims } from '../budgets/claims.js';
import { Ledger } from '../budgets/ledger.js';
import type { Host } from '../component/host.js';
import type { Effect } from '../component/processor.js';
import type { Config } from '../config/load.js';
import type { ConfiguredChannel } from '../delivery/channels.js';
import type { PlannedCall } from '../judges/dry-run.js';
import { describeForUser, SetupError } from '../lib/errors.js';
import { CallIndex } from '../model/call-index.js';
import type { Run } from '../model/run.js';
import type { Trace } from '../model/span.js';
import { createComponents } from '../pipelines/components.js';
import type { PipelineResult } from '../pipelines/result.js';
import { deserializeRun } from '../pipelines/serialized-run.js';
import { closeSession, keepTurn, type SessionTurns } from '../pipelines/session.js';
import { MemoryState } from '../store/memory-state.js';
import type { Backfill } from './export/backfill.js';
import type { Inputs } from './inputs.js';

const RESULTS = 'results';
const BATCH_ROWS = 256;

/**
 * Runs files through a config's processors exactly as the service would, except that rows and sessions wait in memory.
 * Yields the runs of each batch. With `dryRun`, judges report their calls to it and call no model.
 */
export async function* scoreInputs(
  inputs: Inputs,
  config: Config,
  host: Host,
  dryRun?: (call: PlannedCall) => void,
  backfill?: Backfill,
): AsyncIterable<readonly Run[]> {
  const state = new MemoryState();
  const channels = backfill?.channels ?? [];
  const { pipelines } = createComponents(forFiles(config, channels), host, state, { dryRun, channels, reportError });
  await pipelines.start(state);
  const claims = localClaims(new CallIndex());
  const sessions = new Map<string, SessionTurns>();

  /** Returns a result, and the results of resuming its rows after their slow scores, in the order of the rows. */
  const withSlowScores = async (result: PipelineResult): Promise<PipelineResult[]> => {
    const resumed = result.progress
      .filter(({ isWaiting }) => isWaiting)
      .map(async (row) => {
        const jobs = row.jobs.map(async ({ lane, run, targets }) =>
          row.finishJob(lane, await pipelines.lanes.get(lane)?.score(deserializeRun(run), targets, Infinity)),
        );
        await Promise.all(jobs);
        return withSlowScores(await pipelines.resume(row));
      });
    return [result, ...(await Promise.all(resumed)).flat()];
  };

  async function* scoreBatch(firstPass: (ledger: Ledger) => Promise<readonly PipelineResult[]>) {
    const ledger = new Ledger((keys) => state.get(keys), pipelines, host, claims);
    const results = (await Promise.all((await firstPass(ledger)).map(withSlowScores))).flat();
    for (const { turns, countedScores } of results) {
      for (const turn of turns) await keepTurn(sessions, turn);
      await ledger.countScores(countedScores);
    }
    const { change, alerts } = ledger.finish();
    await state.commit(change.writes);
    yield [...results, alerts].flatMap(({ exports }) => exports.get(RESULTS) ?? []);
    await backfill?.send(results);
  }

  const task = inputs.startTask?.();
  try {
    const allTraces = pipelines.budgets.length > 0 ? inOrderOfEnding(inputs.traces) : inputs.traces;
    for await (const traces of inBatches(allTraces)) {
      const received = traces.map((trace) => ({ trace, receivers: [''], override: inputs.overrides?.get(trace.id) }));
      yield* scoreBatch(async (ledger) => [await pipelines.run(await ledger.chargeClosed(received))]);
      task?.advance(traces.length);
    }
    for await (const rows of inBatches(inputs.rows())) {
      yield* scoreBatch(async (ledger) => {
        const charged = [];
        for (const row of rows) charged.push({ row, balances: await ledger.chargeRow(row) });
        return [await pipelines.runRows(charged)];
      });
      task?.advance(rows.length);
    }
    for await (const batch of inBatches(sessions.values())) {
      const closed = batch.map((turns) => closeSession(turns, { revision: 1 }, pipelines.names).progress);
      yield* scoreBatch(() => Promise.all(closed.map((progress) => pipelines.resume(progress))));
    }
  } finally {
    task?.end();
    await pipelines.close();
  }
}

/** A scorecard without some of its rows could pass a gate, so a processor's error stops the command. */
function reportError(processorId: string, rowId: string, error: unknown): Effect {
  return () => {
    throw new SetupError(`Processor ${processorId} failed on row ${rowId}: ${describeForUser(error)}`, {
      cause: error,
    });
  };
}

/** Every pipeline exports to the results. A judge's cap still holds, but is not paced, because files come all at once. */
function forFiles(config: Config, channels: readonly ConfiguredChannel[]): Config {
  const hasChannel = (exporter: string) => channels.some(({ id }) => id === exporter);
  return {
    ...config,
    pipelines: config.pipelines.map((each) => ({
      ...each,
      exporters: [RESULTS, ...each.exporters.filter(hasChannel)],
    })),
    judges: new Map(
      [...config.judges].map(([name, judge]) => [name, { ...judge, cap: judge.cap && { ...judge.cap, pace: false } }]),
    ),
  };
}

function inOrderOfEnding(traces: readonly Trace[]): Trace[] {
  const ends = new Map(
    traces.map((trace) => [trace, trace.spans.reduce((latest, { end }) => Math.max(latest, Number(end)), 0)]),
  );
  return traces.toSorted((a, b) => (ends.get(a) ?? 0) - (ends.get(b) ?? 0));
}

async function* inBatches<Item>(items: Iterable<Item> | AsyncIterable<Item>): AsyncIterable<Item[]> {
  let batch: Item[] = [];
  for await (const item of items) {
    if (batch.push(item) < BATCH_ROWS) continue;
    yield batch;
    batch = [];
  }
  if (batch.length > 0) yield batch;
}
