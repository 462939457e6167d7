import pLimit from 'p-limit';
import { z } from 'zod';
import { deliverySettings } from '../component/exporter.js';
import type { Host } from '../component/host.js';
import { asText, dig, parseJson } from '../lib/json.js';
import type { State } from '../store/state.js';
import { DEAD, type Rejection } from './dead-letters.js';
import { splitLines } from './lines.js';
import { OUTBOX, Outbox, type OutboxSettings } from './outbox.js';
import type { Courier } from './queue-sender.js';

export interface QueueReport {
  readonly exporter: string;
  readonly waiting: number;
  /** Why it is not delivering, if a running service knows of a reason. */
  readonly fault: string | null;
  readonly rejected: number;
  /** The oldest. */
  readonly letters: readonly (Rejection & { readonly records: number; readonly ids: readonly string[] })[];
}

const MOST_LETTERS = 1000;

type Configured = ReadonlyMap<string, { readonly outbox: Outbox; readonly courier: Courier }>;

/** What `evalcol outbox` can see and do: every queue in a store, whether or not the config still has its exporter. */
export class OutboxAdmin {
  readonly #state: State;
  readonly #host: Host;
  readonly #sequence: OutboxSettings['sequence'];
  readonly #configured: Configured;
  readonly #outboxes: Outbox[];
  /** Two retries at once would each queue the same letter. */
  readonly #inTurn = pLimit(1);

  constructor(state: State, host: Host, sequence = { next: 0 }, configured: Configured = new Map()) {
    this.#state = state;
    this.#host = host;
    this.#sequence = sequence;
    this.#configured = configured;
    this.#outboxes = [...configured.values()].map(({ outbox }) => outbox);
  }

  async recover(): Promise<readonly Outbox[]> {
    const settings = { ...z.object(deliverySettings).parse({}), batch: Infinity, sequence: this.#sequence };
    const known = new Set(this.#configured.keys());
    for (const table of [OUTBOX, DEAD]) {
      for await (const { key } of this.#state.scan(table)) {
        const id = decodeURIComponent(key.split('/')[1] ?? '');
        if (known.size < known.add(id).size) this.#outboxes.push(new Outbox(id, settings, this.#state, this.#host));
      }
    }
    for (const outbox of this.#outboxes) await outbox.recover();
    return this.#outboxes;
  }

  async list(exporter?: string): Promise<QueueReport[]> {
    const reports: QueueReport[] = [];
    for (const outbox of this.#of(exporter)) {
      const letters: QueueReport['letters'][number][] = [];
      let rejected = 0;
      for await (const { reason, detail, time, records, lines } of outbox.deadLetters()) {
        rejected += records;
        if (letters.length >= MOST_LETTERS) continue;
        const ids = splitLines(lines).flatMap((line) => asText(dig(parseJson(line), 'id')) ?? []);
        letters.push({ time, records, reason, detail, ids });
      }
      const fault = this.#configured.get(outbox.id)?.courier.fault?.reason ?? null;
      reports.push({ exporter: outbox.id, waiting: outbox.records, fault, rejected, letters });
    }
    return reports;
  }

  /** Queues the dead letters again, or deletes them. Gives the number of records. */
  clear(action: 'retry' | 'discard', exporter?: string): Promise<number> {
    return this.#inTurn(async () => {
      // A record that is rejected again meanwhile is a new letter, and is left.
      const end = this.#sequence.next;
      let records = 0;
      for (const outbox of this.#of(exporter)) {
        for await (const letter of outbox.deadLetters()) {
          if (Number(letter.key.split('/')[2]) >= end) break;
          await outbox.revive(letter, action === 'discard');
          records += letter.records;
        }
      }
      return records;
    });
  }

  /** An exporter's id stands for its side channels too. */
  #of(exporter: string | undefined): Outbox[] {
    return this.#outboxes.filter(
      ({ id }) => exporter === undefined || id === exporter || id.startsWith(`${exporter}#`),
    );
  }
}
