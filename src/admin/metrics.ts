import { CounterStore } from '../component/counter-store.js';
import { COUNTERS, type CounterName } from '../component/host.js';
import type { Service } from '../service/service.js';

/** The counters, with their rendering for Prometheus. Its client library is not loaded until the first scrape. */
export class Metrics extends CounterStore {
  /** The spend can be corrected downwards. Prometheus would take that for a restart, so a series waits at its peak. */
  readonly #peaks = new WeakMap<object, number>();

  async render(service: Pick<Service, 'status' | 'ages'> | undefined): Promise<{ type: string; text: string }> {
    const { Counter, Gauge, Registry } = await import('prom-client');
    const registry = new Registry();
    const registers = [registry];
    for (const [name, { help, labels: labelNames }] of Object.entries(COUNTERS)) {
      const counter = new Counter<string>({ name: `evalcol_${name}_total`, help, labelNames, registers });
      for (const series of this.seriesOf(name as CounterName)) {
        const peak = Math.max(series.value, this.#peaks.get(series) ?? 0);
        this.#peaks.set(series, peak);
        counter.inc(series.labels, peak);
      }
    }
    const gauge = (name: string, help: string, labelNames: string[] = []) =>
      new Gauge({ name, help, labelNames, registers });
    // The gauges are read in the same event loop turn as the counters, so that the two are consistent.
    if (service) {
      const [status, ages] = [service.status(), service.ages()];
      gauge('evalcol_rows_pending', 'Rows waiting for any slow evaluator.').set(status.pendingRows);
      const age = gauge('evalcol_queue_age_seconds', 'How long the oldest item has waited.', ['queue', 'id']);
      age.set({ queue: 'assembly', id: '' }, ages.assembly / 1000);
      for (const [id, ms] of Object.entries(ages.lanes)) age.set({ queue: 'lane', id }, ms / 1000);
      for (const [id, ms] of Object.entries(ages.exporters)) age.set({ queue: 'exporter', id }, ms / 1000);
      if (status.partitions)
        gauge('evalcol_partitions', 'Partitions that this replica scores.').set(status.partitions.length);
      gauge('evalcol_open_traces', 'Traces waiting for more spans.').set(status.openTraces);
      gauge('evalcol_lag_seconds', 'How far scoring is behind the accepted spans.').set(status.lag / 1000);
      gauge('evalcol_stored_bytes', 'Disk held by the spans of open traces and of the backlog.').set(
        status.storedBytes,
      );
      const backlog = gauge('evalcol_backlog_records', 'Records not yet delivered.', ['exporter']);
      for (const [exporter, records] of Object.entries(status.backlogs)) backlog.set({ exporter }, records);
      const lanes = gauge('evalcol_lane_rows', 'Rows waiting for a slow evaluator.', ['processor']);
      for (const [processor, rows] of Object.entries(status.lanes)) lanes.set({ processor }, rows);
    }
    const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
    new Counter({ name: 'process_cpu_seconds_total', help: 'User and system CPU time.', registers }).inc(
      (userCPUTime + systemCPUTime) / 1e6,
    );
    gauge('process_resident_memory_bytes', 'Resident memory.').set(process.memoryUsage.rss());
    gauge('process_peak_resident_memory_bytes', 'Peak resident memory.').set(maxRSS * 1024);
    return { type: registry.contentType, text: await registry.metrics() };
  }
}
