import { hash } from 'node:crypto';
import { formatSize } from '../../component/settings.js';
import type { Progress } from '../../pipelines/progress.js';
import { closeSession, type Turn } from '../../pipelines/session.js';
import { type Change, fromJson, putJson, sortable, type Write } from '../../store/state.js';
import { Suspects } from '../commit/quarantine.js';
import type { Workspace } from '../workspace.js';

const SESSION = 'session/';
const TURN = 'turn/';
const TOTAL = 'session_bytes';
/** A session is on one of these lists, under the time at which it joined. */
const LISTS = { active: 'active/', scored: 'scored/', emptied: 'emptied/' } as const;
/** A session's revision outlives its turns, so that one which comes back much later still replaces its score. */
const KEEP_REVISION_MS = 30 * 86_400_000;
/** What a session takes apart from its turns. */
const SESSION_BYTES = 256;
const SESSIONS_AT_ONCE = 64;
const BYTES_AT_ONCE = 32 * 2 ** 20;

type List = keyof typeof LISTS;

interface Session {
  readonly list: List;
  readonly since: number;
  readonly turns: number;
  readonly bytes: number;
  readonly revision: number;
  readonly startTime?: string | null;
  readonly isPartial?: boolean;
}

/** The turns of sessions, on disk. Each method reads what the last change wrote, so commit it before the next call. */
export class Sessions {
  readonly #space: Workspace;
  readonly #suspects: Suspects;
  #bytes = 0;
  #recoveredAt = 0;

  constructor(space: Workspace) {
    this.#space = space;
    this.#suspects = new Suspects('session', space);
  }

  async recover(): Promise<void> {
    const [total] = await this.#space.storage.state.get([TOTAL]);
    this.#bytes = total ? fromJson(total) : 0;
    this.#recoveredAt = this.#space.uptime.now();
    await this.#suspects.recover();
  }

  /** Keeps the turns, and starts each of their sessions' idle time afresh. */
  async add(turns: readonly Turn[]): Promise<Change> {
    const { settings, host, warn } = this.#space;
    const { max_size, max_session_size } = settings.sessions;
    const ids = turns.map(({ session }) => hash('sha256', session, 'base64url'));
    const before = await this.#read([...new Set(ids)]);
    const after = new Map(before);
    const writes: Write[] = [];
    let total = this.#bytes;
    for (const [index, id] of ids.entries()) {
      const session = after.get(id) ?? { list: 'active', since: 0, turns: 0, bytes: 0, revision: 0 };
      const write = putJson(`${TURN}${id}/${sortable(session.turns)}`, turns[index]);
      const size = write.value?.length ?? 0;
      const growth = size + (after.has(id) ? 0 : SESSION_BYTES);
      const limit =
        session.bytes + size > max_session_size
          ? `the session is over ${formatSize(max_session_size)} (service.sessions.max_session_size)`
          : total + growth > max_size && `sessions fill ${formatSize(max_size)} (service.sessions.max_size)`;
      if (limit) {
        host.counters.add('dropped', { item: 'turn', reason: 'session_limit' });
        warn('session_limit', `A turn is left out of its session: ${limit}`);
        if (after.has(id)) after.set(id, { ...session, isPartial: true });
      } else {
        writes.push(write);
        total += growth;
        after.set(id, { ...session, turns: session.turns + 1, bytes: session.bytes + size });
      }
    }
    for (const [id, session] of after) writes.push(...this.#move(id, before.get(id), session, 'active'));
    return this.#change(writes, total);
  }

  /** Some of the sessions that have had no turn for `idle` milliseconds, each ready to be scored. */
  async close(idle: number, pipelines: readonly string[]): Promise<{ closed: Progress[]; changes: Change[] }> {
    const closed: Progress[] = [];
    const writes: Write[] = [];
    const due = [...this.#suspects.apart(await this.#oldest('active', idle), ([id]) => id)];
    const done = await this.#suspects.watch(due.flatMap(([id, { since }]) => (since <= this.#recoveredAt ? id : [])));
    for (const [id, session] of due) {
      if (this.#suspects.condemned.includes(id)) {
        await this.#suspects.report(id, async () => {
          const [first] = await this.#get(turnKeys(id, session).slice(0, 1));
          return `Its first turn is trace ${first && fromJson<Turn>(first).row.id}`;
        });
        writes.push(...this.#move(id, session, session, 'scored'));
        continue;
      }
      const stored = await this.#get(turnKeys(id, session));
      const turns = stored.flatMap((value) => (value ? [fromJson<Turn>(value)] : []));
      const revision = session.revision + 1;
      const { progress, startTime } = closeSession(turns, { ...session, revision }, pipelines);
      closed.push(progress);
      writes.push(...this.#move(id, session, { ...session, revision, startTime }, 'scored'));
    }
    return { closed, changes: due.length > 0 ? [...done, this.#change(writes, this.#bytes)] : [] };
  }

  /** Frees the turns of scored sessions: after `remember`, or sooner when active ones will need the room. */
  async expire(): Promise<Change> {
    const { remember, max_size } = this.#space.settings.sessions;
    const isTight = (bytes: number) => bytes > 0.9 * max_size;
    const writes: Write[] = [];
    let total = this.#bytes;
    for (const [id, session] of await this.#oldest('scored', isTight(total) ? 0 : remember)) {
      const isEarly = this.#space.uptime.now() - session.since < remember;
      if (isEarly && !isTight(total)) break;
      if (isEarly) this.#space.host.counters.add('dropped', { item: 'turn', reason: 'sessions_full' }, session.turns);
      total -= session.bytes;
      for (const key of turnKeys(id, session)) writes.push({ key });
      writes.push(...this.#move(id, session, { ...session, turns: 0, bytes: 0, isPartial: true }, 'emptied'));
    }
    const isLastResort = isTight(total) && writes.length === 0;
    for (const [id, session] of await this.#oldest('emptied', isLastResort ? 0 : KEEP_REVISION_MS)) {
      total -= SESSION_BYTES;
      writes.push({ key: SESSION + id }, { key: listKey(id, session) });
    }
    return this.#change(writes, total);
  }

  /** One pass's worth of the sessions that have been on a list for `age` or longer, oldest first. */
  async #oldest(list: List, age: number): Promise<[string, Session][]> {
    const { storage, uptime, committer } = this.#space;
    const ids = await committer.persist(async () => {
      const found: string[] = [];
      for await (const { key } of storage.state.scan(LISTS[list])) {
        const [, since, id = ''] = key.split('/');
        if (uptime.now() - Number(since) < age || found.push(id) >= SESSIONS_AT_ONCE) break;
      }
      return found;
    });
    let room = BYTES_AT_ONCE;
    return [...(await this.#read(ids))].filter(([, { bytes }]) => {
      room -= bytes;
      return room + bytes > 0;
    });
  }

  async #read(ids: readonly string[]): Promise<Map<string, Session>> {
    const values = await this.#get(ids.map((id) => SESSION + id));
    return new Map(values.flatMap((value, index) => (value ? [[ids[index] as string, fromJson<Session>(value)]] : [])));
  }

  #get(keys: readonly string[]): Promise<(Buffer | undefined)[]> {
    return this.#space.committer.persist(() => this.#space.storage.state.get(keys));
  }

  #move(id: string, was: Session | undefined, session: Session, list: List): Write[] {
    const moved = { ...session, list, since: this.#space.uptime.now() };
    return [...(was ? [{ key: listKey(id, was) }] : []), putJson(listKey(id, moved), 0), putJson(SESSION + id, moved)];
  }

  #change(writes: readonly Write[], total: number): Change {
    if (total === this.#bytes) return { writes, apply() {} };
    return {
      writes: [...writes, putJson(TOTAL, total)],
      apply: () => {
        this.#bytes = total;
      },
    };
  }
}

function listKey(id: string, { list, since }: Session): string {
  return `${LISTS[list]}${sortable(since)}/${id}`;
}

function turnKeys(id: string, { turns }: Session): string[] {
  return Array.from({ length: turns }, (_, index) => `${TURN}${id}/${sortable(index)}`);
}
