import type { ServiceSettings } from '../config/service-settings.js';
import { appended } from '../lib/lists.js';
import type { Telemetry, Trace } from '../model/span.js';
import { Assembly } from '../service/assembly/assembly.js';
import { joinFragments, splitByTrace } from '../service/assembly/fragments.js';
import { type OpenTrace, toTrace } from '../service/assembly/open-trace.js';

/** Groups spans into traces by the same rules as the service, but without waiting for late spans. */
export class TraceAssembler {
  readonly #assembly: Assembly;
  readonly #fragments = new Map<OpenTrace, Telemetry[]>();

  constructor(settings: ServiceSettings) {
    this.#assembly = new Assembly(settings);
  }

  /** Returns the ids of the traces that were not seen before. */
  add(telemetry: Telemetry): string[] {
    return [...splitByTrace(telemetry)].flatMap(([id, fragment]) => {
      const { trace } = this.#assembly.add(id, { ...fragment, receiver: '', receivedAt: 0, bytes: 0 }, 0);
      const earlier = this.#fragments.get(trace);
      this.#fragments.set(trace, appended(earlier ?? [], fragment));
      return earlier ? [] : [id];
    });
  }

  /** `spanless` counts the traces that have only log records. */
  finish(): { traces: Trace[]; spanless: number } {
    const traces = [...this.#fragments]
      .map(([open, parts]) => toTrace(open, joinFragments(open, parts)))
      .filter(({ spans }) => spans.length > 0);
    return { traces, spanless: this.#fragments.size - traces.length };
  }
}
