import { isFields, sameJson } from '../lib/json.js';

/** What a model's request for a tool and a run of that tool both tell. */
interface Call {
  readonly id: string | undefined;
  readonly name: string;
  readonly arguments: unknown;
}

/** A way for a request to be like a run. Calls that are alike have the same key. */
interface Likeness {
  holds(request: Call, run: Call): boolean;
  keyOf(call: Call): string | undefined;
}

export const SAME_ID: Likeness = {
  holds: (request, run) => run.id !== undefined && request.id === run.id,
  keyOf: ({ id }) => id,
};
export const SAME_NAME: Likeness = { holds: (request, run) => request.name === run.name, keyOf: ({ name }) => name };
export const SAME_ARGUMENTS: Likeness = {
  holds: (request, run) => sameJson(request.arguments, run.arguments),
  keyOf: (call) => JSON.stringify([call.arguments], withKeysInOrder),
};
export const SAME_CALL: Likeness = {
  holds: (request, run) => request.name === run.name && sameJson(request.arguments, run.arguments),
  keyOf: (call) => JSON.stringify([call.name, call.arguments], withKeysInOrder),
};
export const ANY_CALL: Likeness = { holds: () => true, keyOf: () => '' };

function withKeysInOrder(_: string, value: unknown): unknown {
  return isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** So many requests are simply tried in turn. */
const FEW = 16;

/** Requests in the order that they were made, less those that have been given a run. */
export class OpenRequests<Item extends { readonly request: Call; readonly run: unknown }> {
  readonly #all: Queue<Item> = { items: [], head: 0 };
  #indexes: Map<Likeness, { readonly queues: Map<string | undefined, Queue<Item>>; size: number }> | undefined;

  add(item: Item): void {
    this.#all.items.push(item);
  }

  /** The earliest that is like the run. */
  first(likeness: Likeness, run: Call): Item | undefined {
    const all = this.#all;
    const queue = all.items.length - skipAnswered(all) <= FEW ? all : this.#queueOf(likeness, run);
    if (!queue) return undefined;
    for (let at = skipAnswered(queue); at < queue.items.length; at++) {
      const item = queue.items[at] as Item;
      if (!item.run && likeness.holds(item.request, run)) return item;
    }
    return undefined;
  }

  #queueOf(likeness: Likeness, run: Call): Queue<Item> | undefined {
    const wanted = likeness.keyOf(run);
    if (wanted === undefined) return undefined;
    this.#indexes ??= new Map();
    const index = this.#indexes.get(likeness) ?? { queues: new Map(), size: 0 };
    this.#indexes.set(likeness, index);
    for (const item of this.#all.items.slice(index.size)) {
      const key = likeness.keyOf(item.request);
      const queue = index.queues.get(key);
      if (queue) queue.items.push(item);
      else index.queues.set(key, { items: [item], head: 0 });
    }
    index.size = this.#all.items.length;
    return index.queues.get(wanted);
  }
}

interface Queue<Item> {
  readonly items: Item[];
  /** Every item before it has a run. */
  head: number;
}

function skipAnswered(queue: Queue<{ readonly run: unknown }>): number {
  while (queue.head < queue.items.length && queue.items[queue.head]?.run) queue.head++;
  return queue.head;
}
