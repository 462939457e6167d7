import { JetStreamApiCodes } from '@nats-io/jetstream';
import type { Clock } from '../lib/clock.js';
import { type Client, type Link, TIMEOUT_MS } from './link.js';
import { apiCodeOf, provisionedBucket, subjectOf } from './provision.js';

const DAY_MS = 86_400_000;
/** A witness is written after its value, and so can expire after it. For this long before that, it proves nothing. */
const MARGIN_MS = 3_600_000;

/**
 * Remembers that keys of a bucket have had a value. A server withholds a message that fails its checksum, and the key
 * then looks as if it was never written. The witnesses have a bucket of their own, because the server may drop the rest
 * of a damaged file too.
 */
export class Witnesses {
  readonly #name: string;
  readonly #ttlMs: number;
  readonly #clock: Clock;
  readonly #use: Link['use'];

  constructor(link: Link, bucket: string, ttlMs: number) {
    this.#name = `${bucket}_written`;
    this.#ttlMs = ttlMs;
    this.#clock = link.host.clock;
    this.#use = provisionedBucket(link, this.#name, ttlMs, 1);
  }

  /** Writes a key's witness at its first value of each day. `lastWritten` is the date of the value before this one. */
  async renew(key: string, lastWritten = 0): Promise<void> {
    if (Math.floor(lastWritten / DAY_MS) === Math.floor(this.#clock.date() / DAY_MS)) return;
    const subject = subjectOf(this.#name, key);
    // The value is stored already, so a failure here must not fail its swap.
    await this.#use(({ jetStream }) => jetStream.publish(subject, undefined, { timeout: TIMEOUT_MS })).catch(() => {});
  }

  /** Resolves to the sequence of the key's witness, if the key has had a value that cannot have expired. */
  async find({ manager }: Client, key: string): Promise<number | undefined> {
    const witness = await manager.streams
      .getMessage(`KV_${this.#name}`, { last_by_subj: subjectOf(this.#name, key) })
      .catch((error) => (apiCodeOf(error) === JetStreamApiCodes.StreamNotFound ? null : Promise.reject(error)));
    if (!witness) return undefined;
    const age = this.#clock.date() - witness.time.getTime();
    return this.#ttlMs === 0 || age < this.#ttlMs - MARGIN_MS ? witness.seq : undefined;
  }
}
