import type { Host } from '../component/host.js';
import type { Config } from '../config/load.js';
import type { PlannedCall } from '../judges/dry-run.js';
import type { Run } from '../model/run.js';
import type { Trace } from '../model/span.js';
import { createComponents } from '../pipelines/components.js';
import { Books } from '../pipelines/ledger.js';
import type { PipelineResult } from '../pipelines/pipelines.js';
import { thaw } from '../pipelines/serialized-run.js';
import { closeSession, type Turn } from '../pipelines/session.js';
import { MemoryState } from '../store/memory-state.js';
import type { Inputs } from './inputs.js';

const RESULTS = 'results';
const BATCH_ROWS = 256;

/** Runs files through a config's processors, exactly as the service would, with the waiting done in memory. */
export async function* scoreInputs(
  inputs: Inputs,
  config: Config,
  host: Host,
  rehearse?: (call: PlannedCall) => void,
): AsyncIterable<readonly Run[]> {
  const state = new MemoryState();
  const { pipelines } = createComponents(forFiles(config), host, state, rehearse);
  await pipelines.start(state);
  const sessions = new Map<string, Turn[]>();

  /** A pass and all that follow from it. Slow scores come in the order of their rows, whichever finishes first. */
  const settle = async (outcome: PipelineResult): Promise<PipelineResult[]> => {
    const later = outcome.progress
      .filter(({ isWaiting }) => isWaiting)
      .map(async (waiting) => {
        const scored = waiting.jobs.map(async ({ lane, run, targets }) =>
          waiting.settle(lane, await pipelines.lanes.get(lane)?.score(thaw(run), targets, Infinity)),
        );
        await Promise.all(scored);
        return settle(await pipelines.resume(waiting));
      });
    return [outcome, ...(await Promise.all(later)).flat()];
  };

  const record = async (begin: (books: Books) => Promise<readonly PipelineResult[]>): Promise<Run[]> => {
    const books = new Books((keys) => state.get(keys), pipelines, host);
    const outcomes = (await Promise.all((await begin(books)).map(settle))).flat();
    for (const outcome of outcomes) {
      for (const turn of outcome.turns) if (!sessions.get(turn.session)?.push(turn)) sessions.set(turn.session, [turn]);
      await books.count(outcome);
    }
    const { change, outcome: alerts } = books.finish();
    await state.commit(change.writes);
    return [...outcomes, alerts].flatMap(({ updates }) => updates.get(RESULTS) ?? []);
  };

  const task = inputs.startTask?.();
  try {
    for await (const traces of inBatches(
      pipelines.budgets.length > 0 ? inOrderOfEnding(inputs.traces) : inputs.traces,
    )) {
      yield record(async (books) => [
        await pipelines.run(
          await books.chargeClosed(
            traces.map((trace) => ({ trace, receivers: [''], amendment: inputs.overrides?.get(trace.id) })),
          ),
        ),
      ]);
      task?.advance(traces.length);
    }
    for await (const rows of inBatches(inputs.rows())) {
      yield record(async (books) => {
        const charged = [];
        for (const row of rows) charged.push({ row, standings: await books.chargeRow(row) });
        return [await pipelines.runRows(charged)];
      });
      task?.advance(rows.length);
    }
    for await (const batch of inBatches(sessions.values()))
      yield record(() =>
        Promise.all(
          batch.map((turns) => pipelines.resume(closeSession(turns, { revision: 1 }, pipelines.names).progress)),
        ),
      );
  } finally {
    task?.end();
    await pipelines.close();
  }
}

/** Every pipeline sends to the results. A cap still holds, but files come all at once, so it is not paced. */
function forFiles(config: Config): Config {
  return {
    ...config,
    exporters: [],
    pipelines: config.pipelines.map((pipeline) => ({ ...pipeline, exporters: [RESULTS] })),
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
