import { fromJson, type State } from '../store/state.js';
import { countLines, linesOf } from './lines.js';

export const DEAD = 'dead/';

export interface Rejection {
  readonly reason: string;
  /** The destination's own words, which may quote a record. */
  readonly detail?: string | undefined;
  readonly time: string;
}

/** Records that a destination rejected together, for one reason. They are kept until someone retries or discards them. */
export interface DeadLetter extends Rejection {
  readonly key: string;
  readonly sequence: number;
  readonly bytes: number;
  readonly records: number;
  readonly lines: Buffer;
}

export function encodeDeadLetter(rejection: Rejection, lines: readonly string[]): Buffer {
  return linesOf([JSON.stringify(rejection), ...lines]).block;
}

/** Reads the dead letters under a prefix, oldest first. */
export async function* readDeadLetters(state: State, prefix: string): AsyncIterable<DeadLetter> {
  for await (const { key, value } of state.scan(prefix)) {
    const end = value.indexOf('\n');
    const [rejection, lines] = [fromJson<Rejection>(value.subarray(0, end)), value.subarray(end + 1)];
    const sequence = Number(key.slice(prefix.length));
    yield { ...rejection, key, sequence, bytes: value.length, records: countLines(lines), lines };
  }
}
