import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';

/** Sends a workload's traces in order, `batch` spans a request, to each of the URLs in turn. */
export class Sender {
  /** Traces sent so far. */
  sent = 0;
  /** The number of 429 and 503 replies. A refused request is retried a second later, as by a real sender. */
  refusals = 0;
  #urls;
  #headers;
  #workload;
  #batch;
  #firstTrace;
  #requests = 0;

  constructor({ urls, headers, firstTrace = () => 0 }, workload, batch) {
    this.#urls = urls;
    this.#headers = { ...headers, 'content-type': workload.type };
    this.#workload = workload;
    this.#batch = batch;
    this.#firstTrace = firstTrace();
  }

  /** Sends as fast as replies arrive. Returns the spans accepted per second, which may be more than are scored. */
  async saturate(traces, inFlight) {
    const start = performance.now();
    const ranges = this.#take(traces).values();
    const sendEach = async () => {
      for (const range of ranges) await this.#post(this.#workload.body(...range));
    };
    await Promise.all(Array.from({ length: inFlight }, sendEach));
    return (traces * this.#workload.spansPerTrace) / ((performance.now() - start) / 1000);
  }

  /**
   * Sends on a fixed schedule, without waiting for replies. A request's `wait` counts from when it was due, so a stall
   * shows in every request that it delays. `through` is the number of traces completed up to this request.
   */
  async pace(traces, spansPerSecond) {
    const { spansPerTrace, body } = this.#workload;
    const start = performance.now();
    const [replies, errors] = [[], []];
    for (const [index, [from, to]] of this.#take(traces).entries()) {
      const bytes = body(from, to);
      const due = start + (1000 * (index + 1) * this.#batch) / spansPerSecond;
      if (due > performance.now()) await sleep(due - performance.now());
      // A timer may also fire early.
      const sentAt = Math.min(due, performance.now());
      const through = Math.floor(to / spansPerTrace) - this.#firstTrace;
      const answered = () => ({ sentAt, through, wait: performance.now() - sentAt });
      replies.push(this.#post(bytes).then(answered, (error) => errors.push(error)));
    }
    const all = await Promise.all(replies);
    if (errors.length > 0) throw errors[0];
    return all;
  }

  #take(traces) {
    const { spansPerTrace } = this.#workload;
    const first = (this.#firstTrace + this.sent) * spansPerTrace;
    const end = first + traces * spansPerTrace;
    this.sent += traces;
    const ranges = [];
    for (let from = first; from < end; from += this.#batch) ranges.push([from, Math.min(end, from + this.#batch)]);
    return ranges;
  }

  async #post(bytes) {
    const url = this.#urls[this.#requests++ % this.#urls.length];
    const request = (url.startsWith('https:') ? https : http).request(url, { method: 'POST', headers: this.#headers });
    const [response] = await once(request.end(bytes), 'response').catch((error) => {
      if (!request.reusedSocket) throw error;
      return [];
    });
    // The server had closed the reused connection as idle, so the request is sent again.
    if (!response) return this.#post(bytes);
    await once(response.resume(), 'end');
    if (response.statusCode < 300) return;
    if (![429, 503].includes(response.statusCode)) throw new Error(`${url} answered ${response.statusCode}`);
    this.refusals++;
    await sleep(1000);
    await this.#post(bytes);
  }
}
