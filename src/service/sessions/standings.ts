import { parseExactly } from '../../lib/exact-json.js';
import { firstStanding, nextStanding, type Standing } from '../../pipelines/standing.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { WaitingRows } from '../lanes/waiting-rows.js';
import { sessionKey } from './turn-store.js';

/** Under this prefix and a `sessionKey` is what exporters and counters have been told about the session. */
export const SESSION_STANDING = 'session_standing/';

/** While the session's row waits for a slow score, its standing is stored with that row, under `ticket`. */
interface StoredStanding {
  readonly standing?: string | undefined;
  readonly ticket?: number | undefined;
}

export function storeStanding(sessionId: string, stored: StoredStanding): Change {
  return { writes: [putJson(SESSION_STANDING + sessionKey(sessionId), stored)] };
}

/** Returns the standing with which a session's revision begins, and the change that stops any row that still waits. */
export async function beginRevision(
  sessionId: string,
  revision: number,
  store: RetryingStore,
  waitingRows: Pick<WaitingRows, 'supersede'>,
): Promise<{ standing: Standing; changes: Change[] }> {
  const { standing, ticket } = (await readJson<StoredStanding>(store, SESSION_STANDING + sessionKey(sessionId))) ?? {};
  const waiting = ticket === undefined ? undefined : await waitingRows.supersede(ticket, sessionId);
  const last = standing === undefined ? waiting?.standing : (parseExactly(standing) as Standing);
  const next = last ? nextStanding(last, false) : firstStanding(sessionId);
  return { standing: { ...next, revision, isSession: true }, changes: waiting ? [waiting.change] : [] };
}
