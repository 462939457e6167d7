import type { Payload } from '../component/receiver.js';

export interface WalRecord extends Payload {
  /** The id of the receiver that accepted the request. */
  readonly receiver: string;
  /** The service's uptime on arrival. A shared log has none, because its writers have no clock in common. */
  readonly receivedAt?: number;
}

/** Where a record is in the log. Positions only grow, across restarts too. The next record starts at or after `end`. */
export interface WalLocation {
  readonly position: number;
  readonly end: number;
}

/** The write-ahead log (WAL) holds request bodies in the order of arrival, until no open trace needs them. */
export interface WriteAheadLog {
  /** Whether other processes append to it, so that its reader learns of records only by `replay`. */
  readonly isShared?: boolean;
  /** The bytes that the log holds. */
  readonly size: number;
  /** Resolves once the record would survive a crash. Appends settle in the order that they were made. */
  append(record: WalRecord): Promise<WalLocation>;
  /** Resolves to undefined if the record is damaged. */
  read(location: WalLocation): Promise<WalRecord | undefined>;
  /**
   * Reads the intact records from `position` to the current end. It must be called before the first append, because new
   * positions continue from `position` even when the log is empty. Only one replay may be under way at a time.
   */
  replay(position: number, onDamage: (bytes: number) => void): AsyncIterable<WalRecord & WalLocation>;
  /**
   * Where the last record ends, and when it arrived if the log knows that. Undefined if there is none. It lets a reader
   * that is behind measure what it has not read.
   */
  tail(): Promise<Pick<WalRecord & WalLocation, 'end' | 'receivedAt'> | undefined>;
  /** Allows every record before `position` to be deleted. */
  release(position: number): Promise<void>;
  close(): Promise<void>;
}
