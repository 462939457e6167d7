import { isDeepStrictEqual } from 'node:util';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import type { CallRecord } from '../model/call-record.js';
import { type ChatMessage, exportedRow, isFromDataset, makeRow, type Row } from '../model/row.js';
import type { ResumePoint } from './progress.js';
import { addText, type Pieces, readLinesBackwards, readText } from './session-pieces.js';
import type { TurnRow } from './session-row.js';

/** The fields in which a turn can repeat the turns before it, as a graph's state does in `inputs` and `outputs`. */
const REPEATING = ['inputs', 'outputs', 'attributes', 'metadata', 'state_diff'] as const;
/** A dataset's row need not say where its turn begins, so these can hold earlier turns too. */
const REPEATING_IN_DATASETS = [...REPEATING, 'messages', 'tool_calls'] as const;
/** A shorter value stays in its row, because pieces would save nothing. */
const MIN_SHARED_LENGTH = 512;

type SharedField = (typeof REPEATING_IN_DATASETS)[number];

/** One row of a session, as it was when it reached a pipeline's first session evaluator. */
export interface Turn {
  readonly session: string;
  readonly pipeline: string;
  readonly after: ResumePoint['after'];
  /** A packed turn leaves out the fields that are empty. */
  readonly row: Partial<Row> & Pick<Row, 'id'>;
  readonly calls?: readonly CallRecord[] | undefined;
  /**
   * Set once the turn is packed: the ids of what has been moved from `row` to the session's pieces. `history` is the
   * messages before `turn_start`.
   */
  readonly shared?: Readonly<Partial<Record<SharedField | 'history', string>>>;
  /** Set on the turn that takes the place of one whose trace, as revised, is no longer in the session. */
  readonly isRemoved?: true;
  /** The pieces that a packed turn brings with it from another partition. */
  readonly pieces?: readonly (readonly [string, string])[];
}

export interface PackedTurn {
  readonly turn: Turn;
  readonly pieces: Pieces;
}

const EMPTY = makeRow({});

export const sharedIdsOf = ({ shared = {} }: Turn): string[] => Object.values(shared);

/** Moves what other turns may repeat into pieces. Nothing is left out, since any turn may prove to be the first. */
export function packTurn({ pieces: brought, ...turn }: Turn): PackedTurn {
  const pieces: Pieces = new Map(brought);
  if (turn.shared) return { turn, pieces };
  const { messages = [], turn_start = 0 } = turn.row;
  const row = makeRow({ ...turn.row, messages: messages.slice(turn_start) });
  const shared: Partial<Record<SharedField | 'history', string>> = {};
  const history = messages.slice(0, turn_start).map((message) => `\n${stringifyJson(message)}`);
  if (history.length > 0) shared.history = addText(pieces, history);
  for (const field of isFromDataset(row) ? REPEATING_IN_DATASETS : REPEATING) {
    const text = stringifyJson(row[field]);
    if (text.length < MIN_SHARED_LENGTH) continue;
    shared[field] = addText(pieces, [text]);
    Object.assign(row, { [field]: EMPTY[field] });
  }
  const filled = Object.entries(exportedRow(row)).filter(
    ([name, value]) => !isDeepStrictEqual(value, EMPTY[name as keyof Row]),
  );
  return { turn: { ...turn, row: { ...Object.fromEntries(filled), id: row.id }, shared }, pieces };
}

/** What is kept of a turn that is too large, if its session has no other: enough to make a row that cannot pass. */
export function placeholderFor({
  session,
  pipeline,
  after,
  row: { id, trace_id = null, start_time = null },
}: Turn): Turn {
  return { session, pipeline, after, row: { id, trace_id, start_time, flags: ['incomplete'] }, shared: {} };
}

/**
 * Returns a function that restores what `packTurn` moved out of a turn's row. Shared fields are parsed on each read and
 * not kept, because together they can be far larger than the session.
 */
export function turnReader(pieces: Pieces): (row: Row, shared: Turn['shared']) => TurnRow {
  const parsed = new Map<string, ChatMessage>();
  function* messagesAt(id: string | undefined): Iterable<ChatMessage> {
    for (const line of id === undefined ? [] : readLinesBackwards(pieces, id)) {
      const message = parsed.get(line) ?? (parseExactly(line) as ChatMessage);
      parsed.set(line, message);
      yield message;
    }
  }
  return (row, shared) => {
    const { messages, turn_start } = row;
    if (!shared)
      return { ...row, messages: messages.slice(turn_start), history: () => messages.slice(0, turn_start).reverse() };
    const restored = { ...row, history: () => messagesAt(shared.history) };
    for (const field of REPEATING_IN_DATASETS) {
      const id = shared[field];
      if (id === undefined) continue;
      const get = () => {
        const text = readText(pieces, id);
        return text === undefined ? EMPTY[field] : parseExactly(text);
      };
      Object.defineProperty(restored, field, { get });
    }
    return restored;
  };
}
