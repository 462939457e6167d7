import type { KeyValue, State } from '../store/state.js';
import { countLines, linesOf } from './lines.js';

export const DEAD = 'dead/';

export interface Rejection {
  readonly reason: string;
  /** The destination's own words, which may quote a record. */
  readonly detail?: string | undefined;
  readonly time: string;
}

/** Records that were rejected together, for one reason. */
export interface DeadLetter extends Rejection {
  readonly key: string;
  readonly bytes: number;
  readonly records: number;
  readonly lines: Buffer;
}

export function encodeLetter(rejection: Rejection, lines: readonly string[]): Buffer {
  return linesOf([JSON.stringify(rejection), ...lines]).block;
}

function decodeLetter({ key, value }: KeyValue): DeadLetter {
  const end = value.indexOf('\n');
  const lines = value.subarray(end + 1);
  const rejection: Rejection = JSON.parse(value.toString('utf8', 0, end));
  return { ...rejection, key, bytes: value.length, records: countLines(lines), lines };
}

/** Oldest first. */
export async function* readLetters(state: State, prefix: string): AsyncIterable<DeadLetter> {
  for await (const entry of state.scan(prefix)) yield decodeLetter(entry);
}
