import { stringifyJson } from '../lib/exact-json.js';
import { isFields, sameJson, toText } from '../lib/json.js';
import { loneArgument, type ToolRequest } from '../payloads/tool-call.js';
import type { ToolRun } from './tool-runs.js';

/** A rule for matching a request to a run. Whenever `holds` is true, `keyOf` returns the same key for both. */
interface MatchRule {
  holds(request: ToolRequest, run: ToolRun): boolean;
  keyOf(call: ToolRequest): string | undefined;
}

export const SAME_ID: MatchRule = {
  holds: (request, run) => run.id !== undefined && request.id === run.id,
  keyOf: ({ id }) => id,
};
/** A span may give a function's qualified name, such as `shop.tools.refund`. */
export const SAME_NAME: MatchRule = {
  holds: (request, run) => request.name === run.name || run.name.endsWith(`.${request.name}`),
  keyOf: ({ name }) => name.slice(name.lastIndexOf('.') + 1),
};
export const SAME_ARGUMENTS: MatchRule = {
  holds: (request, run) => sameJson(request.arguments, run.arguments),
  keyOf: (call) => stringifyJson([call.arguments], withKeysInOrder),
};
export const SAME_CALL: MatchRule = {
  holds: (request, run) => request.name === run.name && sameJson(request.arguments, run.arguments),
  keyOf: (call) => stringifyJson([call.name, call.arguments], withKeysInOrder),
};
/** LangChain records a call's only argument as a bare value. */
export const SAME_LONE_ARGUMENT: MatchRule = {
  holds: (request, run) =>
    request.name === run.name && loneValue(request) !== '' && loneValue(request) === toText(run.arguments),
  keyOf: (call) => `${call.name} ${isFields(call.arguments) ? loneValue(call) : toText(call.arguments)}`,
};
const loneValue = (call: ToolRequest) => toText(loneArgument(call));
export const ANY_CALL: MatchRule = { holds: () => true, keyOf: () => '' };

function withKeysInOrder(_: string, value: unknown): unknown {
  return isFields(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
}

/** Up to this many open requests are scanned one by one. More than that are indexed. */
const MAX_LINEAR_SCAN = 16;

/** The tool requests that have no run yet, in the order that they were made. */
export class OpenRequests<Item extends { readonly request: ToolRequest; readonly run: unknown }> {
  readonly #all: Queue<Item> = { items: [], head: 0 };
  #indexes: Map<MatchRule, { readonly queues: Map<string | undefined, Queue<Item>>; size: number }> | undefined;

  add(item: Item): void {
    this.#all.items.push(item);
  }

  /** Returns the earliest open request that matches the run. */
  first(rule: MatchRule, run: ToolRun): Item | undefined {
    const all = this.#all;
    const queue = all.items.length - skipAnswered(all) <= MAX_LINEAR_SCAN ? all : this.#queueOf(rule, run);
    if (!queue) return undefined;
    for (let at = skipAnswered(queue); at < queue.items.length; at++) {
      const item = queue.items[at] as Item;
      if (!item.run && rule.holds(item.request, run)) return item;
    }
    return undefined;
  }

  #queueOf(rule: MatchRule, run: ToolRun): Queue<Item> | undefined {
    const wanted = rule.keyOf(run);
    if (wanted === undefined) return undefined;
    this.#indexes ??= new Map();
    const index = this.#indexes.get(rule) ?? { queues: new Map(), size: 0 };
    this.#indexes.set(rule, index);
    for (const item of this.#all.items.slice(index.size)) {
      const key = rule.keyOf(item.request);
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
  /** Every item before this index already has a run. */
  head: number;
}

function skipAnswered(queue: Queue<{ readonly run: unknown }>): number {
  while (queue.head < queue.items.length && queue.items[queue.head]?.run) queue.head++;
  return queue.head;
}
