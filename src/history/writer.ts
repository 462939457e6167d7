import type { Host } from '../component/host.js';
import type { QueueReceipt } from '../delivery/pending-records.js';
import type { Alert } from '../model/score.js';
import type { Change } from '../store/state.js';
import type { EncodedHistory, TraceAlert } from './encoder.js';
import type { History } from './history.js';
import { type CloseInfo, cachedPartEncoder, encodeNote } from './notes.js';

interface PendingNote {
  /** The id that the row's records were queued under. For a session, this differs from the id of its notes. */
  rowId: string;
  closeInfo: CloseInfo | undefined;
  readonly parts: string[];
  alerts: Alert[] | undefined;
}

const [encodeCommit, encodeCloseInfo] = [cachedPartEncoder(), cachedPartEncoder()];

/** Collects the history that one transaction writes: one note for each row, and the content of some. */
export class HistoryWriter {
  readonly #history: History;
  readonly #host: Host;
  readonly #at: number;
  readonly #notes = new Map<string, PendingNote>();
  readonly #contents = new Map<string, string>();

  constructor(history: History, host: Host) {
    this.#history = history;
    this.#host = host;
    this.#at = host.clock.date();
  }

  /** `closeInfo` is given only with the first pass of a trace. */
  add({ id, part, content }: EncodedHistory, rowId: string, closeInfo: CloseInfo | undefined): void {
    const note = this.#noteOn(id);
    note.rowId = rowId;
    note.closeInfo = closeInfo;
    note.parts.push(part);
    if (!content) return;
    if ('text' in content) this.#contents.set(id, content.text);
    else this.#host.counters.add('dropped', { item: 'history_content', reason: content.dropped });
  }

  addAlert({ id, alert }: TraceAlert): void {
    const note = this.#noteOn(id);
    if (!note.alerts?.some((each) => each.id === alert.id)) note.alerts = [...(note.alerts ?? []), alert];
  }

  /** Starts a note for a trace whose late spans are forwarded, so that their queue receipts are recorded. */
  addLate(id: string): void {
    this.#noteOn(id);
  }

  finish(receiptsOf: (rowId: string) => readonly QueueReceipt[]): Change[] {
    const notes = new Map<string, string>();
    for (const [id, { rowId, closeInfo, parts, alerts }] of this.#notes) {
      const commit = encodeCommit({ at: this.#at, receipts: receiptsOf(rowId), alerts });
      notes.set(
        id,
        encodeNote(id, closeInfo !== undefined, [commit, encodeCloseInfo({ summary: closeInfo }), ...parts]),
      );
    }
    return this.#history.write(notes, this.#contents);
  }

  #noteOn(id: string): PendingNote {
    const note = this.#notes.get(id) ?? { rowId: id, closeInfo: undefined, parts: [], alerts: undefined };
    this.#notes.set(id, note);
    return note;
  }
}
