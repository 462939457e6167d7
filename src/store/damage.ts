import { unescape as decodePart } from 'node:querystring';
import type { Host } from '../component/host.js';
import { messageOf } from '../lib/errors.js';
import { checksumOf } from './checksum.js';
import { setAside } from './set-aside.js';
import { type Loss, tableNameOf, tableOf } from './tables.js';

/** A failing disk can damage thousands of records. All are counted, but only this many are logged in one period. */
const MAX_LOGGED = 100;
const LOG_PERIOD_MS = 10 * 60_000;

/** Counts and logs damaged records, and keeps their bytes for a person to look at. */
export class DamageReporter {
  readonly #host: Host;
  readonly #storage: string | undefined;
  #logged = { since: -Infinity, count: 0 };

  /** `storage` is the storage directory. */
  constructor(host: Host, storage?: string) {
    this.#host = host;
    this.#storage = storage;
  }

  lossOf(key: string, state?: Loss['state']): Loss {
    const parts = key.split('/').slice(1);
    return { key, parts: parts.map((part) => decodePart(part)), date: this.#host.clock.date(), state };
  }

  restored(key: string): void {
    this.#host.counters.add('damaged_records', { table: tableNameOf(key), outcome: 'restored' });
    this.#log('warn', key, 'was damaged, and is restored from its second copy. Nothing is lost');
  }

  async lost(loss: Loss, stored: Buffer): Promise<void> {
    const { counters } = this.#host;
    const table = tableNameOf(loss.key);
    counters.add('damaged_records', { table, outcome: 'lost' });
    let amount = '';
    if (table === 'outbox' || table === 'dead') {
      // The damage may have made or removed a line break. A dead letter's first line is its reason.
      const records = Math.max(1, lineBreaksIn(stored.subarray(0, -6)) - Number(table === 'dead'));
      counters.add('dropped', { item: 'record', reason: 'damaged' }, records);
      counters.add('exports', { exporter: loss.parts[0] ?? '', outcome: 'dropped' }, records);
      amount = ` (about ${records})`;
    } else counters.add('dropped', { item: 'stored_record', reason: 'damaged' });
    const kept = await this.#keep(loss, stored);
    this.#log('error', loss.key, `is damaged, and is set aside. ${tableOf(loss.key).describe(loss)}${amount}${kept}`);
  }

  /** NATS withholds a message that fails its own checksum, so nothing of those commits can be kept. */
  lostCommits(stream: string, count: number): void {
    const { counters, log } = this.#host;
    counters.add('damaged_records', { table: 'commit', outcome: 'lost' }, count);
    counters.add('dropped', { item: 'commit', reason: 'damaged' }, count);
    log.error(
      { stream },
      `${count} message(s) of the NATS stream ${stream} are damaged or missing, and the partition goes on without their commits. Some of its scores may be missing, repeated or based on too few spans. Check the disks of the NATS servers`,
    );
  }

  lostRequests(stream: string, count: number): void {
    const { counters, log } = this.#host;
    counters.add('dropped', { item: 'request', reason: 'damaged' }, count);
    log.error(
      { stream },
      `${count} message(s) of the NATS stream ${stream} are damaged or missing, so some accepted spans may be lost. Check the disks of the NATS servers`,
    );
  }

  async #keep({ key }: Loss, stored: Buffer): Promise<string> {
    if (this.#storage === undefined || stored.length === 0) return '';
    const name = `${tableNameOf(key)}-${checksumOf(key, stored).toString(16).padStart(8, '0')}.damaged`;
    return setAside(this.#storage, name, stored).then(
      (path) => `. Its bytes are in ${path}`,
      (error) => `. Its bytes could not be kept: ${messageOf(error)}`,
    );
  }

  #log(level: 'warn' | 'error', key: string, what: string): void {
    const { clock, log } = this.#host;
    if (clock.now() - this.#logged.since >= LOG_PERIOD_MS) this.#logged = { since: clock.now(), count: 0 };
    const count = ++this.#logged.count;
    if (count <= MAX_LOGGED) log[level]({ key }, `The stored record ${key} ${what}. Check the disk`);
    else if (count === MAX_LOGGED + 1)
      log.error({}, 'More stored records are damaged than are logged. evalcol_damaged_records_total counts them all');
  }
}

function lineBreaksIn(bytes: Buffer): number {
  let count = 0;
  for (let at = bytes.indexOf('\n'); at >= 0; at = bytes.indexOf('\n', at + 1)) count++;
  return count;
}
