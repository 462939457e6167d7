import { hash } from 'node:crypto';
import { memoizeLast } from '../lib/memo.js';
import type { Flag } from '../model/row.js';
import type { Alert, Score } from '../model/score.js';

// A note is written for every trace, so its repeated parts are tuples. Text in a note has been masked.

export type EvaluatorOutcome = 'passed' | 'failed' | 'scored' | 'skipped' | 'error' | 'pending' | 'left_out';

/** What one evaluator did. Its scores are there only if the trace's content was kept. */
export type EvaluatorNote = readonly [
  evaluator: string,
  ruling: EvaluatorOutcome,
  why: string,
  scores?: readonly Score[],
];

/** Records that one commit gave to one outlet. They are in the chunks numbered `from` to `to`. */
export type Receipt = readonly [outlet: string, queued: number, dropped: number, from: number, to: number];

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
}

/** How assembly left a trace. */
export type Closing = Pick<Summary, 'ending' | 'waited' | 'spans'>;

/** What one commit did with one trace or session. Only the note of a trace's first pass has a summary. */
export interface Note {
  at: number;
  summary?: Summary | undefined;
  verdicts?: readonly EvaluatorNote[] | undefined;
  /** Why a `filter` dropped it. */
  filters?: readonly string[] | undefined;
  receipts?: readonly Receipt[] | undefined;
  alerts?: readonly Alert[] | undefined;
  late?: number | undefined;
}

export const ID_LENGTH = 32;
const FIRST = '*';

/** Part of a note. What a pass has to tell becomes text first, and its commit adds the rest. */
export type NotePart = Partial<Omit<Note, 'summary'>> & { summary?: Partial<Summary> | undefined };

/** JSON has no tab of its own. */
const BETWEEN_PARTS = '\t';

export const encodePart = (part: NotePart) => JSON.stringify(part);
/** For a part that is mostly the same as in the note before. */
export const repeatedPart = () => memoizeLast(encodePart);
/** Joining gives one flat string, where adding would keep each piece that `stringify` made for as long as the text waits. */
export const joinParts = (parts: readonly string[]) => parts.join(BETWEEN_PARTS);

/** A line begins with its id and whether it is the first, so that most lines of a search need no parsing. */
export const encodeNote = (id: string, isFirst: boolean, parts: readonly string[]) =>
  `${id}${isFirst ? FIRST : '+'}${joinParts(parts)}`;

export function decodeNote(line: string): Note {
  const parts = line.slice(ID_LENGTH + 1).split(BETWEEN_PARTS);
  const note: NotePart = {};
  for (const { summary, ...rest } of parts.map((text) => JSON.parse(text) as NotePart))
    Object.assign(note, rest, summary && { summary: { ...note.summary, ...summary } });
  return note as Note;
}

export const isFirstNote = (line: string) => line[ID_LENGTH] === FIRST;

/** What a session's notes are filed under. */
export const sessionNoteId = (session: string) => hash('sha256', `session\n${session}`).slice(0, ID_LENGTH);

/** Each evaluator's last word, from notes that are oldest first. */
export function latestEvaluatorNotes(notes: readonly Note[]): EvaluatorNote[] {
  const latest = new Map<string, EvaluatorNote>();
  // A later pass may begin beyond an evaluator, and know nothing of what it decided.
  for (const verdict of notes.flatMap(({ verdicts = [] }) => verdicts))
    if ((latest.get(verdict[0])?.[1] ?? 'pending') === 'pending' || verdict[3]) latest.set(verdict[0], verdict);
  return [...latest.values()];
}
