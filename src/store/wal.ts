import type { Payload } from '../component/receiver.js';

export interface WalRecord extends Payload {
  /** The id of the receiver that took it. */
  readonly receiver: string;
  /** On the service's own clock. A shared log has none, since its writers have no clock in common. */
  readonly receivedAt?: number;
}

/** Positions only grow, across restarts too. The next record's is at least this one's `end`. */
export interface WalLocation {
  readonly position: number;
  readonly end: number;
}

/** Request bodies, in the order that they were accepted, until nothing needs them. */
export interface WriteAheadLog {
  /** Whether other processes append to it, so that its reader learns of records only by `replay`. */
  readonly isShared?: boolean;
  /** Bytes held. */
  readonly size: number;
  /** Resolves once the record would survive a crash. Appends settle in the order that they were made. */
  append(record: WalRecord): Promise<WalLocation>;
  /** Undefined if the record is damaged. */
  read(place: WalLocation): Promise<WalRecord | undefined>;
  /**
   * The intact records from `position` on, with all that were appended before the call. Call it before the first
   * append: later positions continue from it even when the log is empty. Only a shared log may be asked again.
   */
  replay(position: number, onDamage: (bytes: number) => void): AsyncIterable<WalRecord & WalLocation>;
  /** Allows every record before `position` to be forgotten. */
  release(position: number): Promise<void>;
  close(): Promise<void>;
}
