import type { ServiceSettings } from '../config/service-settings.js';
import type { Telemetry, Trace } from '../model/span.js';
import { Assembly } from '../service/assembly/assembly.js';
import { joinFragments, splitByTrace } from '../service/assembly/fragments.js';
import { type OpenTrace, toTrace } from '../service/assembly/open-trace.js';

/** Groups the spans of files into traces by the service's own rules, with nothing to wait for. */
export class TraceGatherer {
  readonly #assembly: Assembly;
  readonly #shares = new Map<OpenTrace, Telemetry[]>();

  constructor(settings: ServiceSettings) {
    this.#assembly = new Assembly(settings);
  }

  /** Gives the ids of the traces that are new. */
  add(telemetry: Telemetry): string[] {
    return [...splitByTrace(telemetry)].flatMap(([id, share]) => {
      const { trace } = this.#assembly.add(id, { ...share, receiver: '', receivedAt: 0, bytes: 0 }, 0);
      if (this.#shares.get(trace)?.push(share)) return [];
      this.#shares.set(trace, [share]);
      return [id];
    });
  }

  /** `spanless` counts the traces of which there were only log records. */
  finish(): { traces: Trace[]; spanless: number } {
    const traces = [...this.#shares]
      .map(([open, parts]) => toTrace(open, joinFragments(open, parts)))
      .filter(({ spans }) => spans.length > 0);
    return { traces, spanless: this.#shares.size - traces.length };
  }
}
