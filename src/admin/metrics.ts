import { COUNTERS, type CounterName, type Counters, type Labels } from '../component/host.js';
import type { Service } from '../service/service.js';

/** What was counted over some time. */
export interface Reading {
  /** The sum over the series that have all of the given labels. */
  total<Name extends CounterName>(name: Name, labels?: Partial<Labels<Name>>): number;
  /** The same for each value of one label, leaving out zeros. */
  by<Name extends CounterName>(
    name: Name,
    label: keyof Labels<Name>,
    labels?: Partial<Labels<Name>>,
  ): Record<string, number>;
}

interface Series {
  /** Its place in `values`. */
  readonly index: number;
  value: number;
  readonly labels: Readonly<Record<string, string>>;
}

/** A level for each label's value. Joining the values into one key would cost more than all the look-ups. */
interface Branch {
  readonly next: Map<string, Branch>;
  series: Series | undefined;
}

function branchOf({ next }: Branch, value: string): Branch {
  let branch = next.get(value);
  if (!branch) {
    branch = { next: new Map(), series: undefined };
    next.set(value, branch);
  }
  return branch;
}

/** Counts in plain maps, which is all that the hot path pays. The Prometheus client is loaded by the first scrape. */
export class Metrics implements Counters {
  readonly #series = new Map<CounterName, Series[]>();
  readonly #root: Branch = { next: new Map(), series: undefined };
  readonly #inOrder: Series[] = [];

  add<Name extends CounterName>(name: Name, labels: Labels<Name>, amount = 1): void {
    let branch = branchOf(this.#root, name);
    for (const label in labels) branch = branchOf(branch, labels[label as keyof typeof labels]);
    if (!branch.series) {
      branch.series = { index: this.#inOrder.length, value: 0, labels };
      this.#inOrder.push(branch.series);
      if (!this.#series.get(name)?.push(branch.series)) this.#series.set(name, [branch.series]);
    }
    branch.series.value += amount;
  }

  /** Every series as it is now, for `between`. */
  values(): number[] {
    return this.#inOrder.map(({ value }) => value);
  }

  between(earlier: readonly number[], later: readonly number[]): Reading {
    const growth = (name: CounterName, wanted: object) =>
      (this.#series.get(name) ?? [])
        .filter(({ labels }) => Object.entries(wanted).every(([label, value]) => labels[label] === value))
        .map(({ index, labels }) => ({ labels, amount: (later[index] ?? 0) - (earlier[index] ?? 0) }));
    return {
      total: (name, labels = {}) => growth(name, labels).reduce((sum, { amount }) => sum + amount, 0),
      by(name, label, wanted = {}) {
        const sums = new Map<string, number>();
        for (const { labels, amount } of growth(name, wanted)) {
          const value = labels[label as string] ?? '';
          if (amount > 0) sums.set(value, (sums.get(value) ?? 0) + amount);
        }
        return Object.fromEntries(sums);
      },
    };
  }

  /** Since the start. */
  total<Name extends CounterName>(name: Name, labels: Partial<Labels<Name>> = {}): number {
    return this.between([], this.values()).total(name, labels);
  }

  async render(service: Pick<Service, 'status' | 'ages'> | undefined): Promise<{ type: string; text: string }> {
    const { Counter, Gauge, Registry } = await import('prom-client');
    const registry = new Registry();
    const registers = [registry];
    for (const [name, { help, labels: labelNames }] of Object.entries(COUNTERS)) {
      const counter = new Counter<string>({ name: `evalcol_${name}_total`, help, labelNames, registers });
      for (const { labels, value } of this.#series.get(name as CounterName) ?? []) counter.inc(labels, value);
    }
    const gauge = (name: string, help: string, labelNames: string[] = []) =>
      new Gauge({ name, help, labelNames, registers });
    // Read in the same turn as the counters, so that they add up.
    if (service) {
      const [status, ages] = [service.status(), service.ages()];
      gauge('evalcol_rows_pending', 'Rows waiting for any slow evaluator.').set(status.pendingRows);
      const age = gauge('evalcol_queue_age_seconds', 'For how long the oldest item has waited.', ['queue', 'id']);
      age.set({ queue: 'assembly', id: '' }, ages.assembly / 1000);
      for (const [id, ms] of Object.entries(ages.lanes)) age.set({ queue: 'lane', id }, ms / 1000);
      for (const [id, ms] of Object.entries(ages.exporters)) age.set({ queue: 'exporter', id }, ms / 1000);
      if (status.partitions)
        gauge('evalcol_partitions', 'Partitions that this replica scores.').set(status.partitions.length);
      gauge('evalcol_open_traces', 'Traces waiting for more spans.').set(status.openTraces);
      gauge('evalcol_stored_bytes', 'Disk held by the spans of open traces.').set(status.storedBytes);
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
    gauge('process_peak_resident_memory_bytes', 'The most resident memory so far.').set(maxRSS * 1024);
    return { type: registry.contentType, text: await registry.metrics() };
  }
}
