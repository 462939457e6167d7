import { Writable } from 'node:stream';
import { onTestFinished, vi } from 'vitest';
import { Metrics } from '../../src/admin/metrics.js';
import { EPOCH } from './spans.js';

export class FakeClock {
  start = EPOCH + 3_600_000;
  #now = 0;
  #timers = new Set();

  now() {
    return this.#now;
  }

  /** The date starts one hour after `EPOCH`, the time of the test spans. */
  date() {
    return this.start + this.#now;
  }

  after(ms, callback) {
    const timer = { at: this.#now + ms, callback };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  /** Advances the clock, and stops at each timer's due time to fire it. */
  advance(ms) {
    const end = this.#now + ms;
    for (;;) {
      const [next] = [...this.#timers].sort((a, b) => a.at - b.at);
      if (!next || next.at > end) break;
      this.#timers.delete(next);
      this.#now = Math.max(this.#now, next.at);
      next.callback();
    }
    this.#now = end;
  }

  /** How many timers have yet to fire. */
  pending() {
    return this.#timers.size;
  }

  /** Advances the clock without firing any timer, as happens to a frozen process. */
  stall(ms) {
    this.#now += ms;
  }
}

/** Creates a host that has a fake clock, and records what is logged and printed. */
export function testHost() {
  const logged = [];
  const printed = [];
  const write = (level) => (fields, message) => logged.push({ level, message, ...fields });
  return {
    clock: new FakeClock(),
    counters: new Metrics(),
    log: { info: write('info'), warn: write('warn'), error: write('error') },
    stdout: new Writable({
      write(chunk, _encoding, done) {
        printed.push(String(chunk));
        done();
      },
    }),
    logged: (pattern = /./) => logged.filter(({ message }) => pattern.test(message)).map(({ message }) => message),
    wholeLog: () => JSON.stringify(logged),
    printed: () => printed.join(''),
  };
}

/** Makes every backoff in this test wait its full time. */
export function withoutJitter() {
  const random = vi.spyOn(Math, 'random').mockReturnValue(0);
  onTestFinished(() => random.mockRestore());
}
