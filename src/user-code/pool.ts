import { formatDuration } from '../component/settings.js';
import type { Clock } from '../lib/clock.js';
import { asFields, type Fields, parseJson } from '../lib/json.js';

/** A process that runs the user's code, and speaks lines of JSON. */
export interface Runner {
  send(line: string): void;
  kill(): void;
}

export interface Launcher {
  /** Whether its runners say `{"ready": true}` once the code is loaded. A row's time then starts only at that. */
  readonly announces: boolean;
  launch(onLine: (line: string) => void, onEnd: (why: string) => void): Runner;
}

/** Loading a user's packages can take longer than any one row should. */
const SHORTEST_START_MS = 15_000;

class Ended extends Error {}

/** One runner, asked one thing at a time. */
class Seat {
  readonly #runner: Runner;
  #listener: { onReply(reply: Fields): void; onEnd(error: Error): void } | undefined;
  isReady: boolean;
  isAlive = true;

  constructor(launcher: Launcher) {
    this.isReady = !launcher.announces;
    this.#runner = launcher.launch(
      (line) => {
        const reply = asFields(parseJson(line));
        if (reply) this.#listener?.onReply(reply);
      },
      (why) => this.end(new Ended(why)),
    );
  }

  /** Waits for the reply that `isAnswer` accepts. Any other line is the code's own chatter, and never a score. */
  expect(isAnswer: (reply: Fields) => boolean, clock: Clock, ms: number, doing: string): Promise<Fields> {
    let cancel = () => {};
    return new Promise<Fields>((resolve, reject) => {
      const listener = { onReply: (reply: Fields) => (isAnswer(reply) ? resolve(reply) : undefined), onEnd: reject };
      this.#listener = listener;
      // If it was this thread that stalled, the reply may be waiting to be read.
      const expire = () =>
        this.#listener === listener
          ? this.end(new Error(`the code was stopped after ${formatDuration(ms)} ${doing}`))
          : undefined;
      cancel = clock.after(ms, () => setImmediate(expire));
    }).finally(() => {
      cancel();
      this.#listener = undefined;
    });
  }

  send(line: string): void {
    this.#runner.send(line);
  }

  end(error: Error): void {
    if (this.isAlive) this.#runner.kill();
    this.isAlive = false;
    this.#listener?.onEnd(error);
  }
}

/** Runners that are started when needed, kept between calls, and replaced when they hang or end. */
export class Pool {
  readonly #launcher: Launcher;
  readonly #clock: Clock;
  readonly #timeout: number;
  readonly #idle: Seat[] = [];
  readonly #busy = new Set<Seat>();
  #lastId = 0;
  #isClosed = false;

  constructor(launcher: Launcher, clock: Clock, timeout: number) {
    this.#launcher = launcher;
    this.#clock = clock;
    this.#timeout = timeout;
  }

  /** The code's result, or a rejection that says what went wrong. The caller limits how many calls run at once. */
  async call(request: Fields, { isRepeatable = true } = {}): Promise<unknown> {
    const used = this.#idle.pop();
    try {
      if (used?.isAlive) return await this.#ask(used, request);
    } catch (error) {
      // It may have ended of something that an earlier row left behind, so this row gets a fresh one.
      if (!(error instanceof Ended && isRepeatable)) throw error;
    }
    if (this.#isClosed) throw new Error('evalcol is stopping');
    return this.#ask(new Seat(this.#launcher), request);
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const seat of [...this.#idle.splice(0), ...this.#busy]) seat.end(new Error('evalcol is stopping'));
  }

  async #ask(seat: Seat, request: Fields): Promise<unknown> {
    this.#busy.add(seat);
    try {
      if (!seat.isReady) await this.#load(seat);
      const id = ++this.#lastId;
      seat.send(JSON.stringify({ id, ...request }));
      const isAnswer = (reply: Fields) => reply.id === id && ('result' in reply || 'error' in reply);
      const { result, error } = await seat.expect(isAnswer, this.#clock, this.#timeout, 'with no answer (timeout)');
      if (error != null) throw new Error(brief(error));
      return result;
    } finally {
      this.#busy.delete(seat);
      if (seat.isAlive) this.#idle.push(seat);
    }
  }

  async #load(seat: Seat): Promise<void> {
    const limit = Math.max(this.#timeout, SHORTEST_START_MS);
    const { ready, error } = await seat.expect((reply) => 'ready' in reply, this.#clock, limit, 'of loading');
    seat.isReady = ready === true;
    if (seat.isReady) return;
    const failure = new Error(`the code could not be loaded: ${brief(error)}`);
    seat.end(failure);
    throw failure;
  }
}

function brief(error: unknown): string {
  const text = typeof error === 'string' ? error : JSON.stringify(error);
  return text.length > 2000 ? `${text.slice(0, 2000).replace(/\S*$/, '')}…` : text;
}
