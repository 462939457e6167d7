import pLimit from 'p-limit';
import { z } from 'zod';
import { deliverySettings } from '../component/exporter.js';
import type { Host } from '../component/host.js';
import { asText, dig, parseJson } from '../lib/json.js';
import type { State } from '../store/state.js';
import { DEAD, type Rejection } from './dead-letters.js';
import { loggedEvents } from './events.js';
import { splitLines } from './lines.js';
import { OUTBOX, Outbox } from './outbox.js';
import type { QueueSender } from './queue-sender.js';

export interface QueueReport {
  readonly exporter: string;
  readonly waiting: number;
  /** The error of the last send, if a service is running and that send failed. */
  readonly fault: string | null;
  readonly rejected: number;
  /** The oldest dead letters. */
  readonly letters: readonly (Rejection & { readonly records: number; readonly ids: readonly string[] })[];
}

const MAX_LISTED_LETTERS = 1000;

type Queue = { readonly outbox: Outbox; readonly sender?: QueueSender };

/** Serves `evalcol outbox`. It sees every outbox in a store, including those of exporters that have left the config. */
export class OutboxAdmin {
  readonly #state: State;
  readonly #host: Host;
  readonly #sequence: { next: number };
  readonly #queues: Map<string, Queue>;
  /** Two retries at once would each queue the same dead letter. */
  readonly #oneAtATime = pLimit(1);

  constructor(state: State, host: Host, sequence = { next: 0 }, configured: ReadonlyMap<string, Queue> = new Map()) {
    this.#state = state;
    this.#host = host;
    this.#sequence = sequence;
    this.#queues = new Map(configured);
  }

  /** Finds and recovers every outbox. */
  async recover(): Promise<Outbox[]> {
    const [state, host, sequence] = [this.#state, this.#host, this.#sequence];
    const options = {
      ...z.object(deliverySettings).parse({}),
      batchSize: Infinity,
      sequence,
      state,
      clock: host.clock,
    };
    for (const table of [OUTBOX, DEAD]) {
      for await (const { key } of state.scan(table)) {
        const id = decodeURIComponent(key.split('/')[1] ?? '');
        if (!this.#queues.has(id))
          this.#queues.set(id, { outbox: new Outbox(id, { ...options, events: loggedEvents(id, host) }) });
      }
    }
    const outboxes = [...this.#queues.values()].map(({ outbox }) => outbox);
    for (const outbox of outboxes) await outbox.recover();
    return outboxes;
  }

  async list(exporter?: string): Promise<QueueReport[]> {
    const reports: QueueReport[] = [];
    for (const { outbox, sender } of this.#queuesOf(exporter)) {
      const letters: QueueReport['letters'][number][] = [];
      for await (const { reason, detail, time, records, lines } of outbox.deadLetters()) {
        if (letters.length >= MAX_LISTED_LETTERS) break;
        const ids = splitLines(lines).flatMap((line) => asText(dig(parseJson(line), 'id')) ?? []);
        letters.push({ time, records, reason, detail, ids });
      }
      const { id, records, rejected } = outbox;
      reports.push({ exporter: id, waiting: records, fault: sender?.error?.reason ?? null, rejected, letters });
    }
    return reports;
  }

  /** Queues the dead letters again, or deletes them. Returns the number of records. */
  clear(action: 'retry' | 'discard', exporter?: string): Promise<number> {
    return this.#oneAtATime(async () => {
      // A record that is rejected again meanwhile becomes a new dead letter, which this call must leave alone.
      const end = this.#sequence.next;
      let records = 0;
      for (const { outbox } of this.#queuesOf(exporter)) {
        for await (const letter of outbox.deadLetters()) {
          if (letter.sequence >= end) break;
          await outbox.clearDeadLetter(letter, action);
          records += letter.records;
        }
      }
      return records;
    });
  }

  /** An exporter's id selects its side channels too. */
  #queuesOf(exporter: string | undefined): Queue[] {
    return [...this.#queues.values()].filter(
      ({ outbox: { id } }) => exporter === undefined || id === exporter || id.startsWith(`${exporter}#`),
    );
  }
}
