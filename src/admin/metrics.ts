import { COUNTERS, type CounterName, type Counters, type Labels } from '../component/host.js';
import type { Service } from '../service/service.js';

/** How much the counters grew over a period of time. */
export interface CounterDelta {
  /** The sum over the series that have all of the given labels. */
  total<Name extends CounterName>(name: Name, labels?: Partial<Labels<Name>>): number;
  /** Like `total`, but grouped by the values of one label. Zero sums are left out. */
  by<Name extends CounterName>(
    name: Name,
    label: keyof Labels<Name>,
    labels?: Partial<Labels<Name>>,
  ): Record<string, number>;
}

interface Series {
  /** The position of this series in the array that `values()` returns. */
  readonly index: number;
  value: number;
  readonly labels: Readonly<Record<string, string>>;
}

/** A node of a trie with one level per label. Walking it is faster than joining the label values into one key. */
interface TrieNode {
  readonly next: Map<string, TrieNode>;
  series: Series | undefined;
}

function childOf({ next }: TrieNode, value: string): TrieNode {
  let node = next.get(value);
  if (!node) {
    node = { next: new Map(), series: undefined };
    next.set(value, node);
  }
  return node;
}

/** Keeps counters in plain maps, so counting is cheap. The Prometheus client is not loaded until the first scrape. */
export class Metrics implements Counters {
  readonly #series = new Map<CounterName, Series[]>();
  readonly #root: TrieNode = { next: new Map(), series: undefined };
  readonly #inOrder: Series[] = [];

  add<Name extends CounterName>(name: Name, labels: Labels<Name>, amount = 1): void {
    let node = childOf(this.#root, name);
    for (const label in labels) node = childOf(node, labels[label as keyof typeof labels]);
    if (!node.series) {
      node.series = { index: this.#inOrder.length, value: 0, labels };
      this.#inOrder.push(node.series);
      this.#series.set(name, [...(this.#series.get(name) ?? []), node.series]);
    }
    node.series.value += amount;
  }

  /** Returns a snapshot of every series, to pass to `between`. */
  values(): number[] {
    return this.#inOrder.map(({ value }) => value);
  }

  between(earlier: readonly number[], later: readonly number[]): CounterDelta {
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

  /** Returns the sum, since the process started, of the series that have all of the given labels. */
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
    gauge('process_peak_resident_memory_bytes', 'Peak resident memory.').set(maxRSS * 1024);
    return { type: registry.contentType, text: await registry.metrics() };
  }
}
