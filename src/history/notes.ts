import { hash } from 'node:crypto';
import type { QueueReceipt } from '../delivery/pending-records.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { memoizeLast } from '../lib/memo.js';
import type { Flag } from '../model/row.js';
import type { Alert, Score } from '../model/score.js';

// A note is written for every trace, so its repeated parts are tuples, which are smaller than objects. All text in a
// note has been masked. The names of the fields are part of the storage format.

export type EvaluatorOutcome = 'passed' | 'failed' | 'scored' | 'skipped' | 'error' | 'pending' | 'left_out';

/** What one evaluator did. Its scores are there only if the trace's content was kept. */
export type EvaluatorNote = readonly [
  evaluator: string,
  outcome: EvaluatorOutcome,
  why: string,
  scores?: readonly Score[],
];

export interface Summary {
  readonly ending: string;
  readonly waited: number;
  readonly spans: number;
  readonly name: string | null;
  readonly service: string | null;
  readonly session: string | null;
  readonly input?: string | undefined;
  readonly latency: number | null;
  readonly cost: number | null;
  readonly error: boolean;
  readonly flags: readonly Flag[];
  /** Set if the trace has been scored before. */
  readonly revision?: number | undefined;
}

/** Why a trace was closed, for how many milliseconds it was open, and how many spans it had. */
export type CloseInfo = Pick<Summary, 'ending' | 'waited' | 'spans'>;

/** What one commit did with one trace or session. Only the first pass of each revision of a trace has a summary. */
export interface Note {
  at: number;
  summary?: Summary | undefined;
  verdicts?: readonly EvaluatorNote[] | undefined;
  /** Why transforms, such as `filter`, dropped the row. */
  filters?: readonly string[] | undefined;
  receipts?: readonly QueueReceipt[] | undefined;
  alerts?: readonly Alert[] | undefined;
  late?: number | undefined;
}

export const ID_LENGTH = 32;
const FIRST = '*';

/** A note is stored in parts, so that scoring can encode its part early and the commit can add the rest. */
export type NotePart = Partial<Omit<Note, 'summary'>> & { summary?: Partial<Summary> | undefined };

/** `JSON.stringify` never writes a raw tab. */
const BETWEEN_PARTS = '\t';

export const encodePart = (part: NotePart) => stringifyJson(part);
/** Returns an encoder for a part that is usually the same as in the previous note. */
export const cachedPartEncoder = () => memoizeLast(encodePart);
/** `join` makes one flat string. With `+`, V8 would keep every piece alive for as long as the text waits. */
export const joinParts = (parts: readonly string[]) => parts.join(BETWEEN_PARTS);

/** A line begins with its id and whether it is the first, so that most lines of a search need no parsing. */
export const encodeNote = (id: string, isFirst: boolean, parts: readonly string[]) =>
  `${id}${isFirst ? FIRST : '+'}${joinParts(parts)}`;

export function decodeNote(line: string): Note {
  const parts = line.slice(ID_LENGTH + 1).split(BETWEEN_PARTS);
  const note: NotePart = {};
  for (const { summary, ...rest } of parts.map((text) => parseExactly(text) as NotePart))
    Object.assign(note, rest, summary && { summary: { ...note.summary, ...summary } });
  return note as Note;
}

export const isFirstNote = (line: string) => line[ID_LENGTH] === FIRST;

/** The id under which a session's notes are stored, in place of a trace id. */
export const sessionNoteId = (session: string) => hash('sha256', `session\n${session}`).slice(0, ID_LENGTH);

/** Returns each evaluator's latest outcome. The notes must be oldest first. */
export function latestEvaluatorNotes(notes: readonly Note[]): EvaluatorNote[] {
  const latest = new Map<string, EvaluatorNote>();
  let standing = new Map<string, EvaluatorNote>();
  for (const { summary, verdicts = [] } of notes) {
    if (summary) {
      // A revision that lacks the earlier spans leaves failures and plain values as they were.
      const stands = ([, outcome]: EvaluatorNote) => outcome === 'failed' || outcome === 'scored';
      const kept = summary.flags.includes('spans_expired')
        ? [...latest.values(), ...standing.values()].filter(stands)
        : [];
      standing = new Map(kept.map((verdict) => [verdict[0], verdict]));
      latest.clear();
    }
    // A later pass may resume after an evaluator, and so must not overwrite what that evaluator decided.
    for (const verdict of verdicts)
      if ((latest.get(verdict[0])?.[1] ?? 'pending') === 'pending' || verdict[3]) latest.set(verdict[0], verdict);
  }
  return [...new Map([...latest, ...standing]).values()];
}
