import type { CounterName, Counters, Labels } from './host.js';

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

/** Keeps counters in plain maps, so that counting is cheap. */
export class CounterStore implements Counters {
  readonly #series = new Map<CounterName, Series[]>();
  readonly #root: TrieNode = { next: new Map(), series: undefined };
  readonly #inOrder: Series[] = [];

  add<Name extends CounterName>(name: Name, labels: Labels<Name>, amount = 1): void {
    let node = childOf(this.#root, name);
    for (const label in labels) node = childOf(node, labels[label as keyof typeof labels]);
    if (!node.series) {
      node.series = { index: this.#inOrder.length, value: 0, labels };
      this.#inOrder.push(node.series);
      this.#series.set(name, [...this.seriesOf(name), node.series]);
    }
    node.series.value += amount;
  }

  /** Returns a snapshot of every series, to pass to `between`. */
  values(): number[] {
    return this.#inOrder.map(({ value }) => value);
  }

  between(earlier: readonly number[], later: readonly number[]): CounterDelta {
    const growth = (name: CounterName, wanted: object) =>
      this.seriesOf(name)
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

  seriesOf(name: CounterName): readonly Series[] {
    return this.#series.get(name) ?? [];
  }
}
