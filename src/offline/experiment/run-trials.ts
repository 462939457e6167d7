import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { Host } from '../../component/host.js';
import type { Config } from '../../config/load.js';
import { SetupError } from '../../lib/errors.js';
import { dig } from '../../lib/json.js';
import { createPrices } from '../../pricing/prices.js';
import { preciseDate } from '../../user-code/agent.js';
import { counted } from '../figures.js';
import type { Inputs } from '../inputs.js';
import { type StartTask, unwatched } from '../progress.js';
import { TraceGatherer } from '../traces.js';
import type { Example } from './examples.js';
import { Inbox, type Protocol } from './inbox.js';
import { snapshotPlan, watchState } from './state-watch.js';
import type { StartTarget, Target } from './targets/target.js';
import { amendmentFor, type Pricing, type Trial, telemetryOf, withRoot } from './trial.js';

export interface TrialOptions {
  readonly concurrency: number;
  readonly repetitions: number;
  /** Milliseconds for one run. */
  readonly timeout: number;
  /** The receiver's `host:port`. If unset, a free port. */
  readonly listen?: string | undefined;
  readonly protocol?: Protocol | undefined;
  readonly startTask?: StartTask | undefined;
  /** Gives up the runs under way and those to come. The finished ones are kept. */
  readonly signal?: AbortSignal | undefined;
}

/** For an exporter that was told to send at once. */
const SHORT_QUIET_MS = 250;

/** Runs the agent on every example, and gives what it did, ready to be scored. */
export async function runTrials(
  startTarget: StartTarget,
  examples: readonly Example[],
  config: Config,
  host: Host,
  options: TrialOptions,
): Promise<{ readonly trials: readonly Trial[]; readonly inputs: Inputs }> {
  const { concurrency, repetitions, timeout, listen, protocol = 'http', startTask = unwatched, signal } = options;
  const plan = snapshotPlan(config);
  if (plan && concurrency > 1 && !examples[0]?.createDatabase)
    throw new SetupError(
      "The config takes snapshots, which cannot tell two runs' changes apart. Use a concurrency of 1",
    );
  const hex = (bytes: number) => randomBytes(bytes).toString('hex');
  const planned = examples.flatMap((example) =>
    Array.from({ length: repetitions }, (_, at) => {
      const id = repetitions > 1 ? `${example.row.id}#${at + 1}` : example.row.id;
      return { id, example, repetition: at + 1, traceId: hex(16), rootId: hex(8) };
    }),
  );
  const traceIds = new Set(planned.map(({ traceId }) => traceId));
  const inbox = await new Inbox(host, protocol, listen).open((id) => traceIds.has(id));
  const doubts: string[] = [];
  const aborted = new Promise<undefined>((resolve) => signal?.addEventListener('abort', () => resolve(undefined)));
  let target: Target | undefined;

  const run = async (each: (typeof planned)[number], { call }: Target): Promise<Trial | undefined> => {
    if (signal?.aborted) return undefined;
    const { example, traceId, rootId } = each;
    const { result, diff, doubt } = await watchState(example, plan, timeout, async (database) => {
      const context = {
        example_id: example.row.id,
        input: example.row.input ?? '',
        traceparent: `00-${traceId}-${rootId}-01`,
        otlp_endpoint: inbox.url,
        database,
      };
      const start = preciseDate();
      const attempt = await Promise.race([call(example.inputs, context), aborted]);
      return attempt && { ...attempt, period: attempt.period ?? ([start, preciseDate()] as const) };
    });
    if (doubt) doubts.push(doubt);
    return result && { ...each, attempt: result, diff };
  };

  try {
    const started = await startTarget({ host, timeout, endpoint: inbox.url, protocol });
    target = started;
    const task = startTask('Running', planned.length, 'rows');
    const attempted = await inTurns(
      planned,
      concurrency,
      (each) => run(each, started).finally(() => task.advance(1)),
      (each, error) => ({
        ...each,
        attempt: {
          error: `the run could not be set up: ${error.message}`,
          lacksSpans: true,
          period: [preciseDate(), preciseDate()] as const,
        },
        diff: undefined,
      }),
    ).finally(task.end);
    const trials = attempted.filter((each) => each !== undefined);
    if (trials.length === 0) throw new SetupError('The experiment was stopped before any run had finished');
    const unfinished =
      trials.length < planned.length
        ? [`the experiment was stopped after ${trials.length} of ${counted(planned.length, 'run')}`]
        : [];
    await inbox.quiet(started.exportsLate || listen ? config.service.assembly.quiet : SHORT_QUIET_MS);

    const gatherer = new TraceGatherer(config.service);
    let untraced = 0;
    for (const trial of trials) {
      const telemetry = telemetryOf(trial, inbox.telemetry(trial.traceId));
      if (telemetry.spans.length === 0 && trial.attempt.error === undefined) untraced++;
      gatherer.add(withRoot(trial, telemetry));
    }
    const warnings = [
      untraced > 0 &&
        `The agent sent no spans in ${counted(untraced, 'run')}, so only what it returned is known of its calls and cost. ${started.advice}`,
      inbox.strays > 0 &&
        `${counted(inbox.strays, 'span')} of other traces came, and are left out. An agent must continue the traceparent that it is given`,
      doubts.length > 0 && `There is no state diff for ${counted(doubts.length, 'run')}: ${doubts[0]}`,
    ].filter((each) => typeof each === 'string');
    const pricing = pricingOf(config);
    const amendments = new Map(trials.map((trial) => [trial.traceId, amendmentFor(trial, pricing)]));
    return {
      trials,
      inputs: { traces: gatherer.finish().traces, rows: () => [], overrides: amendments, warnings, doubts: unfinished },
    };
  } finally {
    await target?.close?.();
    await inbox.close();
  }
}

/** A fault in setting a run up ends the experiment while no run has worked. After that it costs only its own run. */
async function inTurns<Item, Result>(
  items: readonly Item[],
  concurrency: number,
  run: (item: Item) => Promise<Result>,
  failed: (item: Item, error: Error) => Result,
): Promise<Result[]> {
  const faults: Error[] = [];
  let hasWorked = false;
  const results = await pLimit(concurrency).map(items, async (item) => {
    try {
      if (faults[0] && !hasWorked) throw faults[0];
      const result = await run(item);
      hasWorked = true;
      return result;
    } catch (error) {
      faults.push(error as Error);
      return failed(item, error as Error);
    }
  });
  if (!hasWorked) throw faults[0];
  return results;
}

function pricingOf({ prices, processors, pipelines }: Config): Pricing {
  const normalizer = processors.find(({ id }) => id === pipelines[0]?.normalizer);
  return {
    prices: createPrices(prices),
    aliases: dig(normalizer?.config, 'model_aliases') as Pricing['aliases'],
  };
}
