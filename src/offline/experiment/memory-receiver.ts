import { setTimeout as sleep } from 'node:timers/promises';
import type { Host } from '../../component/host.js';
import type { Receiver } from '../../component/receiver.js';
import type { LogRecord, Span, Telemetry } from '../../model/span.js';
import { receiverContext } from '../../receivers/context.js';
import { otlp } from '../../receivers/otlp/index.js';
import { splitByTrace } from '../../service/assembly/fragments.js';

export type Protocol = 'http' | 'grpc';

/** An OTLP receiver that keeps spans and log records in memory, by trace. */
export class MemoryReceiver {
  url = '';
  /** The number of spans dropped because their trace is not wanted, as when the agent also serves other callers. */
  droppedSpans = 0;
  readonly #traces = new Map<string, { spans: Span[]; logs: LogRecord[] }>();
  readonly #receiver: Receiver;
  readonly #protocol: Protocol;
  #lastArrival = 0;

  constructor(host: Host, protocol: Protocol, endpoint = '127.0.0.1:0') {
    const context = receiverContext(host, { id: 'otlp', name: 'otlp', resolvePath: String });
    this.#protocol = protocol;
    this.#receiver = otlp.create(otlp.config.parse({ protocols: { [protocol]: { endpoint } } }), context);
  }

  async open(wants: (traceId: string) => boolean = () => true): Promise<this> {
    const urls = await this.#receiver.start({
      refusal: () => undefined,
      noteRefused: async () => {},
      accept: async (_payload, decoded) => {
        for (const [id, { spans, logs }] of splitByTrace(decoded)) {
          if (!wants(id)) {
            this.droppedSpans += spans.length;
            continue;
          }
          const known = this.#traces.get(id);
          this.#traces.set(id, { spans: [...(known?.spans ?? []), ...spans], logs: [...(known?.logs ?? []), ...logs] });
          this.#lastArrival = performance.now();
        }
        return { status: 'accepted', rejected: 0 };
      },
    });
    this.url = urls[this.#protocol] ?? '';
    return this;
  }

  /** Waits at least `ms`, and until nothing has arrived for `ms`. */
  async quiet(ms: number): Promise<void> {
    for (let left = ms; left > 0; left = this.#lastArrival + ms - performance.now()) await sleep(left);
  }

  /** Returns the telemetry of one trace, or of every trace if no id is given. */
  telemetry(traceId?: string): Telemetry[] {
    return traceId === undefined ? [...this.#traces.values()] : [this.#traces.get(traceId) ?? []].flat();
  }

  close(): Promise<void> {
    return this.#receiver.stop();
  }
}
