import { crc32 } from 'node:zlib';
import { hasRemoteParent, type Span } from '../../model/span.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson, type State } from '../../store/state.js';
import type { OpenTrace } from './open-trace.js';
import type { MissingParent } from './trace-record.js';

const KEY = 'lost_parents';
/** After this many waits in vain, a kind of span is taken to have a parent that is never sent. */
const FILTERED_AFTER = 3;
/** A parent that does come shows that waiting pays, and outweighs this many waits in vain. */
const ARRIVAL_WEIGHT = 20;
const MAX_KINDS = 1000;

/**
 * A span whose parent has not arrived is either under one that is still running, or under one that a filter has removed.
 * Only waiting tells them apart. This learns which kinds of span never get their parent, so that their traces need not wait.
 */
export class MissingParents {
  readonly #state: Pick<State, 'get'>;
  /** How many waits for each kind were in vain, least recently changed first. */
  #lost = new Map<number, number>();
  #hasChanged = false;

  constructor(state: Pick<State, 'get'>) {
    this.#state = state;
  }

  async recover(): Promise<void> {
    this.#lost = new Map(await readJson<[number, number][]>(this.#state, KEY));
  }

  /** The parents that a trace's spans lack. Unless `mayCome`, none is awaited, as when the trace has waited already. */
  find(trace: OpenTrace, spans: readonly Span[], mayCome: boolean): MissingParent[] | undefined {
    const orphans = spans.filter(({ parentSpanId: id }) => id !== '' && !trace.spanIds.has(id));
    if (orphans.length === 0) return undefined;
    const [only] = orphans;
    const root =
      spans.find(({ spanId }) => spanId === trace.chosenRoot) ??
      spans.find(({ parentSpanId }) => parentSpanId === '') ??
      (only && orphans.length === 1 && hasRemoteParent(only) ? only : undefined);
    const settled = new Set(trace.earlier?.parents?.flatMap(([id, , isAwaited]) => (isAwaited ? [] : id)));
    // The run is what is under its root, so nothing above that is awaited.
    if (root) settled.add(topAbove(root, spans).parentSpanId);
    const parents = new Map<string, MissingParent>();
    for (const span of orphans) {
      const [id, kind] = [span.parentSpanId, kindOf(span, root)];
      const isAwaited = mayCome && !settled.has(id) && (this.#lost.get(kind) ?? 0) < FILTERED_AFTER;
      if (isAwaited || !parents.has(id)) parents.set(id, [id, kind, isAwaited]);
    }
    return [...parents.values()];
  }

  /** Notes that the wait for these parents was in vain, and returns them as no longer awaited. */
  giveUp(parents: readonly MissingParent[]): MissingParent[] {
    for (const kind of new Set(parents.flatMap(([, kind, isAwaited]) => (isAwaited ? kind : []))))
      this.#set(kind, Math.min(FILTERED_AFTER, (this.#lost.get(kind) ?? 0) + 1));
    return parents.map(([id, kind]) => [id, kind, false]);
  }

  /** Notes the parents that have come since a reopened trace last closed. */
  noteArrivals({ earlier, spanIds }: OpenTrace): void {
    for (const [id, kind] of earlier?.parents ?? []) if (spanIds.has(id)) this.#set(kind, -ARRIVAL_WEIGHT);
  }

  /** Stores what has been learnt since the last change. */
  change(): Change {
    const writes = this.#hasChanged ? [putJson(KEY, [...this.#lost])] : [];
    this.#hasChanged = false;
    return { writes };
  }

  #set(kind: number, count: number): void {
    this.#lost.delete(kind);
    this.#lost.set(kind, count);
    if (this.#lost.size > MAX_KINDS) this.#lost.delete(this.#lost.keys().next().value as number);
    this.#hasChanged = true;
  }
}

/** A span that ends after its root is background work, and so is another kind than the same span within the root. */
function kindOf({ origin, name, end }: Span, root: Span | undefined): number {
  const service = origin.resource.text('service.name');
  return crc32([service, origin.scope, name, root === undefined || end > root.end].join('\n'));
}

function topAbove(span: Span, spans: readonly Span[]): Span {
  const byId = new Map(spans.map((each) => [each.spanId, each]));
  let top = span;
  // A span leaves the map when it is reached, so that a cycle of parents ends.
  for (let next = byId.get(top.parentSpanId); next && byId.delete(next.spanId); next = byId.get(top.parentSpanId))
    top = next;
  return top;
}
