import type { Payload } from '../component/receiver.js';

export interface IntakeRecord extends Payload {
  /** The id of the receiver that took it. */
  readonly receiver: string;
  /** On the service's own clock. A shared log has none, since its writers have no clock in common. */
  readonly receivedAt?: number;
}

/** Positions only grow, across restarts too. The next record's is at least this one's `end`. */
export interface Place {
  readonly position: number;
  readonly end: number;
}

/** Request bodies, in the order that they were accepted, until nothing needs them. */
export interface IntakeLog {
  /** Whether other processes append to it, so that its reader learns of records only by `replay`. */
  readonly isShared?: boolean;
  /** Bytes held. */
  readonly size: number;
  /** Resolves once the record would survive a crash. Appends settle in the order that they were made. */
  append(record: IntakeRecord): Promise<Place>;
  /** Undefined if the record is damaged. */
  read(place: Place): Promise<IntakeRecord | undefined>;
  /**
   * The intact records from `position` on, with all that were appended before the call. Call it before the first
   * append: later positions continue from it even when the log is empty. Only a shared log may be asked again.
   */
  replay(position: number, onDamage: (bytes: number) => void): AsyncIterable<IntakeRecord & Place>;
  /** Allows every record before `position` to be forgotten. */
  release(position: number): Promise<void>;
  close(): Promise<void>;
}
