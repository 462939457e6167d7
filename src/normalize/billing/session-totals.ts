import type { ReportedCost } from '../../payloads/billing-notes.js';
import type { Observation } from '../observation.js';
import { notesOnSpan } from './span-notes.js';

/** The oldest sessions are forgotten when this many turns are remembered. */
const MAX_TURNS = 50_000;
const MAX_TURNS_OF_SESSION = 1000;
const MAX_ID_LENGTH = 200;

interface Turn {
  readonly spanId: string;
  readonly end: bigint;
  readonly nanodollars: number;
}

/**
 * The Claude Agent SDK makes no model spans, and leaves cached tokens out of its counts. Its cost is right, but after
 * a resume it covers the whole session, and nothing on the span says that the session was resumed.
 */
export function reportsSessionCost({ role, span }: Observation): boolean {
  return role === 'agent' && (/claude.agent/i.test(span.origin.scope) || span.name.startsWith('ClaudeAgent'));
}

const sessionOf = ({ attributes }: Observation) => attributes.text('session.id')?.slice(0, MAX_ID_LENGTH);

/** Remembers the running totals of recent sessions, so that a turn is charged only what it added. */
export class SessionTotals {
  /** The session that was seen last comes last. */
  readonly #sessions = new Map<string, Turn[]>();
  #size = 0;

  /** Notes a trace's totals. A trace may be given any number of times. */
  remember(observations: readonly Observation[]): void {
    for (const each of observations) {
      const session = reportsSessionCost(each) ? sessionOf(each) : undefined;
      const cost = session === undefined ? undefined : notesOnSpan(each)?.estimate;
      if (session !== undefined && cost) this.#add(session, each, cost);
    }
  }

  /** Returns the session's total at the end of the turn before this one, if such a turn was seen. */
  before(turn: Observation): number | undefined {
    const earlier = this.#sessions.get(sessionOf(turn) ?? '')?.filter(({ end }) => end < turn.span.end) ?? [];
    return earlier.reduce<Turn | undefined>((last, each) => (last && last.end > each.end ? last : each), undefined)
      ?.nanodollars;
  }

  #add(session: string, { span: { spanId, end } }: Observation, { nanodollars }: ReportedCost): void {
    const turns = this.#sessions.get(session) ?? [];
    if (turns.some((turn) => turn.spanId === spanId)) return;
    if (turns.push({ spanId, end, nanodollars }) > MAX_TURNS_OF_SESSION) turns.shift();
    else this.#size++;
    this.#sessions.delete(session);
    this.#sessions.set(session, turns);
    for (const [oldest, { length }] of this.#sessions) {
      if (this.#size <= MAX_TURNS) break;
      this.#sessions.delete(oldest);
      this.#size -= length;
    }
  }
}
