import type { Host } from '../component/host.js';
import type { Alert } from '../model/score.js';
import type { Change } from '../store/state.js';
import type { Story, ToldAlert } from './encoder.js';
import type { History } from './history.js';
import { type Closing, encodeNote, type Receipt, repeatedPart } from './notes.js';

/** A note in the making. */
interface Jotting {
  /** What its records were queued under. For a session that is not the id of its notes. */
  rowId: string;
  closing: Closing | undefined;
  readonly parts: string[];
  alerts: Alert[] | undefined;
}

const [encodeCommit, encodeClosing] = [repeatedPart(), repeatedPart()];

/** Gathers the history of one commit. */
export class Journal {
  readonly #history: History;
  readonly #host: Host;
  readonly #at: number;
  readonly #jottings = new Map<string, Jotting>();
  readonly #contents = new Map<string, string>();

  constructor(history: History, host: Host) {
    this.#history = history;
    this.#host = host;
    this.#at = host.clock.date();
  }

  /** `closing` comes with the first pass of a trace. */
  add({ id, part, content }: Story, rowId: string, closing: Closing | undefined): void {
    const jotting = this.#jottingOn(id);
    jotting.rowId = rowId;
    jotting.closing = closing;
    jotting.parts.push(part);
    if (!content) return;
    if ('text' in content) this.#contents.set(id, content.text);
    else this.#host.counters.add('dropped', { item: 'history_content', reason: content.dropped });
  }

  addAlert({ id, alert }: ToldAlert): void {
    const jotting = this.#jottingOn(id);
    if (!jotting.alerts?.some((each) => each.id === alert.id)) jotting.alerts = [...(jotting.alerts ?? []), alert];
  }

  /** So that its receipts are noted. */
  addLate(id: string): void {
    this.#jottingOn(id);
  }

  finish(sent: { receiptsOf(rowId: string): readonly Receipt[] }): Change[] {
    const notes = new Map<string, string>();
    for (const [id, { rowId, closing, parts, alerts }] of this.#jottings) {
      const commit = encodeCommit({ at: this.#at, receipts: sent.receiptsOf(rowId), alerts });
      notes.set(id, encodeNote(id, closing !== undefined, [commit, encodeClosing({ summary: closing }), ...parts]));
    }
    return this.#history.write(notes, this.#contents);
  }

  #jottingOn(id: string): Jotting {
    const jotting = this.#jottings.get(id) ?? { rowId: id, closing: undefined, parts: [], alerts: undefined };
    this.#jottings.set(id, jotting);
    return jotting;
  }
}
