import { formatDuration } from '../component/settings.js';
import type { Clock } from '../lib/clock.js';
import { codeOf } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { asFields, type Fields, parseJson } from '../lib/json.js';
import { describeExit, EXIT_DRAIN_MS, type Launcher, spawnGroup } from './child.js';

/** Loading the user's packages can take longer than one call may, so loading gets at least this long. */
const MIN_LOAD_TIMEOUT_MS = 15_000;
const MAX_LINE_CHARS = 16 * 2 ** 20;

/** The worker's process exited, could not start, or was killed for writing too long a line. */
class WorkerEnded extends Error {}

/** One worker process, which handles one request at a time. Its stderr goes to evalcol's. */
class Worker {
  readonly #process: ReturnType<typeof spawnGroup>;
  #listener: { onReply(reply: Fields): void; onEnd(error: Error): void } | undefined;
  isReady: boolean;
  isAlive = true;

  constructor({ command, cwd, env, announces }: Launcher) {
    this.isReady = !announces;
    this.#process = spawnGroup(command, { cwd, env });
    const { child } = this.#process;
    const onLine = (line: string) => {
      const reply = asFields(parseJson(line));
      if (reply) this.#listener?.onReply(reply);
    };
    let unfinished = '';
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      const [first, ...others] = chunk.split('\n');
      unfinished += first;
      for (const line of others) {
        onLine(unfinished);
        unfinished = line;
      }
      if (unfinished.length > MAX_LINE_CHARS) this.end(new WorkerEnded('the process wrote a line of over 16MiB'));
    });
    const onExit = () => {
      onLine(unfinished);
      this.end(new WorkerEnded(describeExit(child)));
    };
    child.on('error', (error) => this.end(new WorkerEnded(`cannot start ${command[0]} (${codeOf(error)})`)));
    child.on('close', onExit);
    child.on('exit', () => setTimeout(onExit, EXIT_DRAIN_MS).unref());
  }

  /** Waits for the reply that `isAnswer` accepts. Any other line is ignored, since the user's code may print too. */
  expect(isAnswer: (reply: Fields) => boolean, clock: Clock, ms: number, doing: string): Promise<Fields> {
    let cancel = () => {};
    return new Promise<Fields>((resolve, reject) => {
      const listener = { onReply: (reply: Fields) => (isAnswer(reply) ? resolve(reply) : undefined), onEnd: reject };
      this.#listener = listener;
      const expire = () => {
        if (this.#listener !== listener) return;
        this.end(new Error(`the code was stopped after ${formatDuration(ms)} ${doing}`));
      };
      // If this event loop was stalled, the reply may already be in the pipe. `setImmediate` lets it be read first.
      cancel = clock.after(ms, () => setImmediate(expire));
    }).finally(() => {
      cancel();
      this.#listener = undefined;
    });
  }

  send(line: string): void {
    this.#process.child.stdin.write(`${line}\n`);
  }

  end(error: Error): void {
    if (this.isAlive) this.#process.kill();
    this.isAlive = false;
    this.#listener?.onEnd(error);
  }
}

/** A pool of workers that are started on demand, reused between calls, and replaced when they hang or exit. */
export class Pool {
  readonly #launcher: Launcher;
  readonly #clock: Clock;
  readonly #timeout: number;
  readonly #idle: Worker[] = [];
  readonly #busy = new Set<Worker>();
  #lastId = 0;
  #isClosed = false;

  constructor(launcher: Launcher, clock: Clock, timeout: number) {
    this.#launcher = launcher;
    this.#clock = clock;
    this.#timeout = timeout;
  }

  /** Resolves to the code's result, or rejects with what went wrong. The caller limits how many calls run at once. */
  async call(request: Fields, { isRepeatable = true } = {}): Promise<unknown> {
    const reused = this.#idle.pop();
    try {
      if (reused?.isAlive) return await this.#ask(reused, request);
    } catch (error) {
      // A reused worker may have died because of an earlier call, so this call is retried on a new worker.
      if (!(error instanceof WorkerEnded && isRepeatable)) throw error;
    }
    if (this.#isClosed) throw new Error('evalcol is stopping');
    return this.#ask(new Worker(this.#launcher), request);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const worker of [...this.#idle.splice(0), ...this.#busy]) worker.end(new Error('evalcol is stopping'));
  }

  async #ask(worker: Worker, request: Fields): Promise<unknown> {
    this.#busy.add(worker);
    try {
      if (!worker.isReady) await this.#load(worker);
      const id = ++this.#lastId;
      worker.send(stringifyJson({ id, ...request }));
      const isAnswer = (reply: Fields) => reply.id === id && ('result' in reply || 'error' in reply);
      const { result, error } = await worker.expect(isAnswer, this.#clock, this.#timeout, 'with no answer (timeout)');
      if (error != null) throw new Error(truncated(error));
      return result;
    } finally {
      this.#busy.delete(worker);
      if (worker.isAlive) this.#idle.push(worker);
    }
  }

  async #load(worker: Worker): Promise<void> {
    const limit = Math.max(this.#timeout, MIN_LOAD_TIMEOUT_MS);
    const { ready, error } = await worker.expect((reply) => 'ready' in reply, this.#clock, limit, 'of loading');
    worker.isReady = ready === true;
    if (worker.isReady) return;
    const failure = new Error(`the code could not be loaded: ${truncated(error)}`);
    worker.end(failure);
    throw failure;
  }
}

function truncated(error: unknown): string {
  const text = typeof error === 'string' ? error : stringifyJson(error);
  return text.length > 2000 ? `${text.slice(0, 2000).replace(/(?<!\S)\S*$/, '')}…` : text;
}
