import { join } from 'node:path';
import { expect, onTestFinished, vi } from 'vitest';
import { startService } from '../../src/index.js';
import { configOf } from './config.js';
import { readLines, temporaryDirectory } from './files.js';
import { testHost } from './host.js';
import { CONTENT_TYPES, payload, request } from './otlp.js';
import { PRICES } from './spans.js';

export const ANY_PORT = { endpoint: '127.0.0.1:0' };
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;

export const BASE_CONFIG = {
  receivers: { otlp: { protocols: { http: ANY_PORT } } },
  processors: { no_errors: {} },
  exporters: { jsonl: { path: 'scores.jsonl' }, 'jsonl/rows': { path: 'rows.jsonl', records: 'rows' } },
  prices: PRICES,
};

/** Returns a client for an OTLP/HTTP endpoint. */
export function sender(url) {
  const post = ({ signal, format, body }, headers = {}, path = `/v1/${signal}`) =>
    fetch(url + path, { method: 'POST', body, headers: { 'content-type': CONTENT_TYPES[format], ...headers } });
  return {
    post,
    /** Sends spans or log records as one request, and throws unless the reply is 200. */
    async send(items, format = 'protobuf') {
      const response = await post(payload(request(items), format));
      if (response.status !== 200) throw new Error(`${response.status}: ${await response.text()}`);
      await response.arrayBuffer();
    },
  };
}

/** Starts the service on real sockets and files, with a fake clock. Each given section replaces the base config's. */
export async function startTestService(
  sections = {},
  { directory = temporaryDirectory(), registry, open, environment = {} } = {},
) {
  const host = testHost();
  const service = await startService(
    configOf({ ...BASE_CONFIG, ...sections }, { directory, registry, environment }),
    host,
    open,
  );
  /** Shutdown waits for slow evaluators until a timeout, so the fake clock must advance meanwhile. */
  const stop = async () => {
    const hasWork = Object.values(service.status().lanes).some(Boolean);
    const ticking = hasWork ? setInterval(() => host.clock.advance(5 * SECOND), 10) : undefined;
    await service.stop().finally(() => clearInterval(ticking));
  };
  onTestFinished(stop);
  const url = Object.values(service.urls)[0].http;
  return {
    ...service,
    ...host,
    ...sender(url),
    url,
    directory,
    shutDown: stop,
    count: (name, labels) => host.counters.total(name, labels),
    rows: () => readLines(join(directory, 'rows.jsonl')),
    scores: () => readLines(join(directory, 'scores.jsonl')),
    /** Advances the clock, and waits for the work that falls due. */
    async wait(ms) {
      host.clock.advance(ms);
      await service.settled();
    },
    /** Sends whole traces, and waits until they are scored and exported. */
    async play(...traces) {
      await this.send(traces.flat());
      await this.wait(6 * SECOND);
    },
    /** Advances the clock a second at a time until no exporter has a backlog. */
    async delivered() {
      const isEmpty = () => {
        host.clock.advance(SECOND);
        expect(Object.entries(service.status().backlogs).filter(([, records]) => records > 0)).toEqual([]);
      };
      await vi.waitFor(isEmpty, { timeout: 30_000, interval: 20 });
    },
    /** Waits, in real time, until the slow evaluators have no row left. */
    async drained() {
      await vi.waitFor(() => expect(Object.values(service.status().lanes).filter(Boolean)).toEqual([]), 30_000);
      await service.settled();
    },
    async restart(changed = {}) {
      await stop();
      return startTestService({ ...sections, ...changed }, { directory, registry, environment });
    },
  };
}
