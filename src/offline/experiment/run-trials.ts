import { randomBytes } from 'node:crypto';
import pLimit from 'p-limit';
import type { Host } from '../../component/host.js';
import type { Config } from '../../config/load.js';
import { SetupError } from '../../lib/errors.js';
import { preciseDate } from '../../user-code/agent.js';
import { counted } from '../format.js';
import type { Inputs } from '../inputs.js';
import type { StartTask } from '../progress.js';
import { TraceAssembler } from '../traces.js';
import type { Example } from './examples.js';
import { MemoryReceiver, type Protocol } from './memory-receiver.js';
import { snapshotPlan, withSnapshots } from './snapshots.js';
import type { StartTarget, Target } from './targets/target.js';
import { rowOverrides, type Trial, telemetryOf, withRoot } from './trial.js';

export interface TrialOptions {
  readonly target: StartTarget;
  readonly config: Config;
  readonly host: Host;
  readonly concurrency: number;
  readonly repetitions: number;
  /** The time limit of one run, in milliseconds. */
  readonly timeout: number;
  /** The receiver's `host:port`. Defaults to a free port. */
  readonly listen?: string | undefined;
  readonly protocol?: Protocol | undefined;
  readonly startTask?: StartTask | undefined;
  /** Aborting abandons the runs in flight and those not yet started. Finished runs are kept. */
  readonly signal?: AbortSignal | undefined;
}

type PlannedTrial = Omit<Trial, 'attempt' | 'diff'>;

/** How long to wait for more spans from an agent that was configured to export them at once. */
const SHORT_QUIET_MS = 250;

/** Runs the agent on every example, and returns the runs with their traces, ready to be scored. */
export async function runTrials(examples: readonly Example[], options: TrialOptions) {
  const { config, host, concurrency, repetitions, timeout, listen, protocol = 'http', startTask, signal } = options;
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
  const receiver = await new MemoryReceiver(host, protocol, listen).open((id) => traceIds.has(id));
  const diffErrors: string[] = [];
  const aborted = new Promise<undefined>((resolve) => signal?.addEventListener('abort', () => resolve(undefined)));
  let target: Target | undefined;

  const run = async (each: PlannedTrial, { call }: Target): Promise<Trial | undefined> => {
    if (signal?.aborted) return undefined;
    const { example, traceId, rootId } = each;
    const { result, diff, diffError } = await withSnapshots(example, plan, timeout, async (database) => {
      const context = {
        example_id: example.row.id,
        input: example.row.input ?? '',
        traceparent: `00-${traceId}-${rootId}-01`,
        otlp_endpoint: receiver.url,
        database,
      };
      const start = preciseDate();
      const attempt = await Promise.race([call(example.inputs, context), aborted]);
      return attempt && { ...attempt, period: attempt.period ?? ([start, preciseDate()] as const) };
    });
    if (diffError) diffErrors.push(diffError);
    return result && { ...each, attempt: result, diff };
  };

  try {
    const started = await options.target({ host, timeout, endpoint: receiver.url, protocol });
    target = started;
    const task = startTask?.('Running', planned.length, 'rows');
    const runAndCount = (each: PlannedTrial) => run(each, started).finally(() => task?.advance(1));
    const attempted = await runAll(planned, concurrency, runAndCount).finally(task?.end);
    const trials = attempted.filter((each) => each !== undefined);
    if (trials.length === 0) throw new SetupError('The experiment was stopped before any run had finished');
    const unfinished =
      trials.length < planned.length
        ? [`the experiment was stopped after ${trials.length} of ${counted(planned.length, 'run')}`]
        : [];
    await receiver.quiet(started.exportsLate || listen ? config.service.assembly.quiet : SHORT_QUIET_MS);

    const assembler = new TraceAssembler(config.service);
    let untraced = 0;
    for (const trial of trials) {
      const telemetry = telemetryOf(trial, receiver.telemetry(trial.traceId));
      if (telemetry.spans.length === 0 && trial.attempt.error === undefined) untraced++;
      assembler.add(withRoot(trial, telemetry));
    }
    const warnings = [
      untraced > 0 &&
        `The agent sent no spans in ${counted(untraced, 'run')}, so only what it returned is known of its calls and cost. ${started.advice}`,
      receiver.droppedSpans > 0 &&
        `${counted(receiver.droppedSpans, 'span')} of other traces arrived, and are left out. An agent must continue the traceparent that it is given`,
      diffErrors.length > 0 && `There is no state diff for ${counted(diffErrors.length, 'run')}: ${diffErrors[0]}`,
    ].filter((each) => typeof each === 'string');
    const { traces } = assembler.finish();
    const overrides = rowOverrides(trials, config);
    const inputs: Inputs = { traces, rows: () => [], overrides, warnings, gateBlockers: unfinished };
    return { trials, inputs };
  } finally {
    await target?.close?.();
    await receiver.close();
  }
}

/**
 * Runs the trials. If `run` throws before any trial has worked, the setup is probably broken, so no more trials start.
 * The first error is thrown if no trial works. Otherwise an error fails only its own trial.
 */
async function runAll(
  planned: readonly PlannedTrial[],
  concurrency: number,
  run: (trial: PlannedTrial) => Promise<Trial | undefined>,
): Promise<(Trial | undefined)[]> {
  let firstError: unknown;
  let hasWorked = false;
  const trials = await pLimit(concurrency).map(planned, async (each): Promise<Trial | undefined> => {
    try {
      if (firstError && !hasWorked) throw firstError;
      const trial = await run(each);
      hasWorked = true;
      return trial;
    } catch (thrown) {
      firstError ??= thrown;
      const error = `the run could not be set up: ${(thrown as Error).message}`;
      return { ...each, attempt: { error, lacksSpans: true, period: [preciseDate(), preciseDate()] }, diff: undefined };
    }
  });
  if (!hasWorked) throw firstError;
  return trials;
}
