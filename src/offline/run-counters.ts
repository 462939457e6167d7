import type { CounterName, Counters, Labels } from '../component/host.js';

interface Series {
  readonly name: CounterName;
  amount: number;
  readonly labels: Readonly<Record<string, string>>;
}

/** Forwards counts to the host, and keeps this run's own totals, since the host's may include earlier runs. */
export class RunCounters implements Counters {
  readonly #outer: Counters;
  readonly #series = new Map<string, Series>();

  constructor(outer: Counters) {
    this.#outer = outer;
  }

  add<Name extends CounterName>(name: Name, labels: Labels<Name>, amount = 1): void {
    this.#outer.add(name, labels, amount);
    let key: string = name;
    for (const label in labels) key += `\n${labels[label as keyof typeof labels]}`;
    const series = this.#series.get(key);
    if (series) series.amount += amount;
    else this.#series.set(key, { name, labels, amount });
  }

  total<Name extends CounterName>(name: Name, labels: Partial<Labels<Name>> = {}): number {
    const wanted = Object.entries(labels);
    return [...this.#series.values()]
      .filter((each) => each.name === name && wanted.every(([label, value]) => each.labels[label] === value))
      .reduce((sum, { amount }) => sum + amount, 0);
  }
}
