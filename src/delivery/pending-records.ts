import type { Receipt } from '../history/notes.js';
import type { Change } from '../store/state.js';
import type { Lines } from './lines.js';
import type { Outbox, Queued } from './outbox.js';

/** One outlet's records of one row. */
export interface Bundle extends Lines {
  readonly outlet: string;
  /** The kind of error that kept any more from being written. */
  readonly fault: string | undefined;
}

interface Pile {
  readonly outbox: Outbox;
  readonly bundles: Bundle[];
  records: number;
  /** By trace id: where its latest records are among all. */
  readonly places: Map<string, Place>;
}

interface Place {
  readonly first: number;
  readonly records: number;
  readonly earlier: Place | undefined;
}

/** Gathers the records of one commit. */
export class DeliveryDraft {
  readonly #piles = new Map<string, Pile>();
  #finished: readonly { readonly pile: Pile; readonly queued: Queued }[] = [];

  constructor(outboxes: readonly Outbox[]) {
    for (const outbox of outboxes) this.#piles.set(outbox.id, { outbox, bundles: [], records: 0, places: new Map() });
  }

  add(traceId: string, bundle: Bundle): void {
    const { outlet, records, fault } = bundle;
    const pile = this.#piles.get(outlet) as Pile;
    if (records > 0) {
      pile.bundles.push(bundle);
      pile.places.set(traceId, { first: pile.records, records, earlier: pile.places.get(traceId) });
      pile.records += records;
    }
    if (fault !== undefined)
      pile.outbox.drop(1, 'unwritable', `trace ${traceId} could not be written as JSON (${fault})`);
  }

  finish(): Change[] {
    this.#finished = [...this.#piles.values()].map((pile) => ({ pile, queued: pile.outbox.queue(pile.bundles) }));
    return this.#finished.map(({ queued }) => queued);
  }

  /** Only once it is finished. */
  receiptsOf(traceId: string): Receipt[] {
    const receipts: Receipt[] = [];
    for (const { pile, queued } of this.#finished) {
      let own = 0;
      let taken = 0;
      for (let place = pile.places.get(traceId); place; place = place.earlier) {
        own += place.records;
        taken += Math.max(0, Math.min(place.records, queued.taken - place.first));
      }
      if (own > 0) receipts.push([pile.outbox.id, taken, own - taken, queued.from, queued.to]);
    }
    return receipts;
  }
}
