import type { Clock } from '../../../lib/clock.js';
import { codeOf, SetupError } from '../../../lib/errors.js';
import { stringifyJson } from '../../../lib/exact-json.js';
import { type AgentOutcome, preciseDate, timedOut } from '../../../user-code/agent.js';
import { describeExit, EXIT_DRAIN_MS, spawnGroup } from '../../../user-code/child.js';
import { MemoryReceiver } from '../memory-receiver.js';
import { answerIn, exportingTo, type StartTarget } from './target.js';

const MAX_OUTPUT_CHARS = 16 * 2 ** 20;

interface ExecuteOptions {
  readonly clock: Clock;
  readonly timeout: number;
  /** The kill function of each process that is running. */
  readonly running: Set<() => void>;
}

/** Starts a process for each run. The process reads the input on stdin, as text or JSON, and prints its answer. */
export function commandTarget(command: readonly string[], { json = false } = {}): StartTarget {
  const running = new Set<() => void>();
  return async ({ host, timeout, protocol }) => ({
    async close() {
      for (const kill of running) kill();
    },
    exportsLate: false,
    advice: 'Have it export to OTEL_EXPORTER_OTLP_ENDPOINT, and flush before it exits. For gRPC, add --protocol grpc',
    async call(inputs, { input, example_id, traceparent, database }) {
      // Most SDKs ignore TRACEPARENT, so each run gets its own receiver, and all spans that reach it belong to the run.
      const receiver = await new MemoryReceiver(host, protocol).open();
      const env = {
        ...exportingTo(receiver.url, protocol),
        TRACEPARENT: traceparent,
        EVALCOL_EXAMPLE_ID: example_id,
        EVALCOL_DATABASE: database,
      };
      const stdin = `${json ? stringifyJson(inputs) : input}\n`;
      const outcome = await execute(command, env, stdin, { clock: host.clock, timeout, running }).finally(() =>
        receiver.close(),
      );
      return { ...outcome, received: receiver.telemetry() };
    },
  });
}

function execute(
  command: readonly string[],
  env: NodeJS.ProcessEnv,
  input: string,
  { clock, timeout, running }: ExecuteOptions,
): Promise<AgentOutcome> {
  const start = preciseDate();
  const { child, kill } = spawnGroup(command, { env });
  running.add(kill);
  let cancel = () => {};
  return new Promise<AgentOutcome>((resolve, reject) => {
    let printed = '';
    let end: number | undefined;
    const fail = (error: string) => resolve({ error, lacksSpans: true, period: [start, end ?? preciseDate()] });
    const finish = () =>
      child.exitCode === 0
        ? resolve({ returned: answerIn(printed), period: [start, end ?? preciseDate()] })
        : fail(describeExit(child));
    cancel = clock.after(timeout, () => fail(timedOut(timeout)));
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      printed += chunk;
      if (printed.length > MAX_OUTPUT_CHARS) fail('the process printed over 16MiB');
    });
    child.on('error', (error) => reject(new SetupError(`Cannot start ${command[0]} (${codeOf(error)})`)));
    child.on('close', finish).on('exit', () => {
      end = preciseDate();
      setTimeout(() => setImmediate(finish), EXIT_DRAIN_MS);
    });
    child.stdin.end(input);
  }).finally(() => {
    cancel();
    running.delete(kill);
    kill();
  });
}
