import type { Clock } from '../../../lib/clock.js';
import { codeOf, SetupError } from '../../../lib/errors.js';
import { type Outcome, preciseDate, timedOut } from '../../../user-code/agent.js';
import { howItEnded, LAST_WORDS_MS, spawnGroup } from '../../../user-code/child.js';
import { Inbox } from '../inbox.js';
import { answerIn, exportingTo, type StartTarget } from './target.js';

const LARGEST_OUTPUT = 16 * 2 ** 20;

interface Limits {
  readonly clock: Clock;
  readonly timeout: number;
  /** Has a way to end the process for as long as it runs. */
  readonly running: Set<() => void>;
}

/** A process for each run. It reads the input on stdin, as text or else as JSON, and prints its answer. */
export function commandTarget(command: readonly string[], { json = false } = {}): StartTarget {
  const running = new Set<() => void>();
  return async ({ host, timeout, protocol }) => ({
    async close() {
      for (const kill of running) kill();
    },
    exportsLate: false,
    advice: 'Have it export to OTEL_EXPORTER_OTLP_ENDPOINT, and flush before it exits. For gRPC, add --protocol grpc',
    async call(inputs, { input, example_id, traceparent, database }) {
      // Most SDKs do not read TRACEPARENT. With a receiver to itself, whatever the process sends is this run's.
      const inbox = await new Inbox(host, protocol).open();
      const env = {
        ...exportingTo(inbox.url, protocol),
        TRACEPARENT: traceparent,
        EVALCOL_EXAMPLE_ID: example_id,
        EVALCOL_DATABASE: database,
      };
      const outcome = await execute(command, env, `${json ? JSON.stringify(inputs) : input}\n`, {
        clock: host.clock,
        timeout,
        running,
      }).finally(() => inbox.close());
      return { ...outcome, received: inbox.telemetry() };
    },
  });
}

function execute(
  command: readonly string[],
  env: NodeJS.ProcessEnv,
  input: string,
  { clock, timeout, running }: Limits,
): Promise<Outcome> {
  const start = preciseDate();
  const { child, kill } = spawnGroup(command, { env });
  running.add(kill);
  let cancel = () => {};
  return new Promise<Outcome>((resolve, reject) => {
    let printed = '';
    let end: number | undefined;
    const fail = (error: string) => resolve({ error, lacksSpans: true, period: [start, end ?? preciseDate()] });
    const finish = () =>
      child.exitCode === 0
        ? resolve({ returned: answerIn(printed), period: [start, end ?? preciseDate()] })
        : fail(howItEnded(child));
    cancel = clock.after(timeout, () => fail(timedOut(timeout)));
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      printed += chunk;
      if (printed.length > LARGEST_OUTPUT) fail('the process printed over 16MiB');
    });
    child.on('error', (error) => reject(new SetupError(`Cannot start ${command[0]} (${codeOf(error)})`)));
    child.on('close', finish).on('exit', () => {
      end = preciseDate();
      setTimeout(() => setImmediate(finish), LAST_WORDS_MS);
    });
    child.stdin.end(input);
  }).finally(() => {
    cancel();
    running.delete(kill);
    kill();
  });
}
