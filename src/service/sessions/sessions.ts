import { type Host, occasionalWarnings } from '../../component/host.js';
import { formatSize } from '../../component/settings.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import type { RowProgress } from '../../pipelines/progress.js';
import { closeSession, type Turn } from '../../pipelines/session.js';
import { placeholderFor } from '../../pipelines/session-turn.js';
import { readJson } from '../../store/shared.js';
import { type Change, fromJson, putJson, sortable, type Write } from '../../store/state.js';
import { Quarantine } from '../commit/quarantine.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { WaitingRows } from '../lanes/waiting-rows.js';
import type { Uptime } from '../uptime.js';
import { beginRevision, SESSION_STANDING } from './standings.js';
import { sessionKey, TurnStore, type TurnWrites } from './turn-store.js';

const SESSION = 'session/';
const TOTAL = 'session_bytes';
/** When a turn was last dropped with no room even to mark its session as partial. */
const OVERFLOW = 'session_overflow';
/** A session is on one of these lists, under the time at which it joined: getting turns, scored, or with its turns deleted. */
const LISTS = { active: 'active/', scored: 'scored/', emptied: 'emptied/' } as const;
/** A session's revision outlives its turns, so that one which comes back much later still replaces its score. */
const KEEP_REVISION_MS = 30 * 86_400_000;
/** The storage that a session takes beside its turns. */
const SESSION_BYTES = 256;
const MAX_SESSIONS_PER_COMMIT = 64;
const MAX_BYTES_PER_COMMIT = 32 * 2 ** 20;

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

const NEW_SESSION: Session = { list: 'active', since: 0, turns: 0, bytes: 0, revision: 0 };

/** The turns of sessions, on disk. Each method reads what the last one wrote, so commit each change before the next call. */
export class Sessions {
  readonly #settings: ServiceSettings['sessions'];
  readonly #store: RetryingStore;
  readonly #turns: TurnStore;
  readonly #uptime: Pick<Uptime, 'now'>;
  readonly #host: Host;
  readonly #warn: ReturnType<typeof occasionalWarnings>;
  readonly #quarantine: Quarantine;
  #bytes = 0;
  #recoveredAt = 0;

  constructor(settings: ServiceSettings['sessions'], store: RetryingStore, uptime: Pick<Uptime, 'now'>, host: Host) {
    this.#settings = settings;
    this.#store = store;
    this.#turns = new TurnStore(store);
    this.#uptime = uptime;
    this.#host = host;
    this.#warn = occasionalWarnings(host);
    this.#quarantine = new Quarantine('session', store, host);
  }

  async recover(): Promise<void> {
    this.#bytes = (await readJson<number>(this.#store, TOTAL)) ?? 0;
    this.#recoveredAt = this.#uptime.now();
    await this.#quarantine.recover();
  }

  /**
   * Stores the turns, and restarts the idle time of each of their sessions, so that each gets a new revision. A turn
   * replaces any earlier one with its row's id.
   */
  async add(turns: readonly Turn[]): Promise<Change> {
    const { idle, max_size, max_session_size } = this.#settings;
    const now = this.#uptime.now();
    const ids = turns.map(({ session }) => sessionKey(session));
    const before = await this.#read([...new Set(ids)]);
    const after = new Map(before);
    const pending = new Map<string, Write>();
    let overflowedAt = (await readJson<number>(this.#store, OVERFLOW)) ?? -Infinity;
    let total = this.#bytes;
    for (const [index, turn] of turns.entries()) {
      const id = ids[index] as string;
      // A session that begins soon after an overflow may be the one whose turn was dropped.
      const session = after.get(id) ?? { ...NEW_SESSION, ...(now - overflowedAt <= idle && { isPartial: true }) };
      const overhead = after.has(id) ? 0 : SESSION_BYTES;
      const fits = ({ growth }: TurnWrites) => total + overhead + growth <= max_size;
      const keep = ({ writes, growth, isReplacement }: TurnWrites, was: Session) => {
        for (const write of writes) pending.set(write.key, write);
        total += overhead + growth;
        after.set(id, { ...was, turns: was.turns + (isReplacement ? 0 : 1), bytes: was.bytes + growth });
      };
      const whole = await this.#turns.prepare(id, turn, session.turns, pending);
      if (turn.isRemoved && !whole.isReplacement) continue;
      const limit =
        session.bytes + whole.growth > max_session_size
          ? `the session is over ${formatSize(max_session_size)} (service.sessions.max_session_size)`
          : !fits(whole) && `sessions fill ${formatSize(max_size)} (service.sessions.max_size)`;
      if (!limit) {
        keep(whole, session);
        continue;
      }
      this.#host.counters.add('dropped', { item: 'turn', reason: 'session_limit' });
      this.#warn('session_limit', `A turn is left out of its session: ${limit}`);
      const partial = { ...session, isPartial: true };
      const placeholder = session.turns === 0 && (await this.#turns.prepare(id, placeholderFor(turn), 0, pending));
      if (placeholder && fits(placeholder)) keep(placeholder, partial);
      else if (after.has(id)) after.set(id, partial);
      else {
        overflowedAt = now;
        pending.set(OVERFLOW, putJson(OVERFLOW, now));
      }
    }
    const moves = [...after].flatMap(([id, session]) => this.#move(id, before.get(id), session, 'active'));
    return this.#change([...pending.values(), ...moves], total);
  }

  /** Closes a batch of the sessions that have had no turn for `idle` milliseconds. The pipelines must then resume each. */
  async close(
    idle: number,
    pipelines: readonly string[],
    waitingRows: Pick<WaitingRows, 'supersede'>,
  ): Promise<{ closed: RowProgress[]; changes: Change[] }> {
    const closed: RowProgress[] = [];
    const superseded: Change[] = [];
    const writes: Write[] = [];
    const due = [...this.#quarantine.isolateSuspects(await this.#oldest('active', idle), ([id]) => id)];
    const survived = await this.#quarantine.watch(
      due.flatMap(([id, { since }]) => (since <= this.#recoveredAt ? id : [])),
    );
    for (const [id, session] of due) {
      if (this.#quarantine.poisoned.includes(id)) {
        await this.#quarantine.report(id, async () => `One of its turns is trace ${await this.#turns.anyRowId(id)}`);
        writes.push(...this.#move(id, session, session, 'scored'));
        continue;
      }
      const stored = await this.#turns.read(id);
      const revision = session.revision + 1;
      // A turn is missing if the store has set it aside as damaged.
      const isPartial = session.isPartial || stored.turns.length < session.turns;
      const { progress, startTime } = closeSession(stored, { ...session, revision, isPartial }, pipelines);
      const [turn] = stored.turns;
      const begun = turn && (await beginRevision(turn.session, revision, this.#store, waitingRows));
      progress.standing = begun?.standing;
      superseded.push(...(begun?.changes ?? []));
      // A session whose turns have all been removed has no row, but may have scores to withdraw.
      if (progress.resumePoints.length > 0 || progress.standing?.earlier) closed.push(progress);
      writes.push(...this.#move(id, session, { ...session, revision, startTime }, 'scored'));
    }
    return { closed, changes: due.length > 0 ? [...survived, ...superseded, this.#change(writes, this.#bytes)] : [] };
  }

  /** Deletes the turns of scored sessions after `remember`, or sooner if active sessions will need the room. */
  async expire(): Promise<Change> {
    const { remember, max_size } = this.#settings;
    const isNearlyFull = (bytes: number) => bytes > 0.9 * max_size;
    const writes: Write[] = [];
    let total = this.#bytes;
    for (const [id, session] of await this.#oldest('scored', isNearlyFull(total) ? 0 : remember)) {
      const isEarly = this.#uptime.now() - session.since < remember;
      if (isEarly && !isNearlyFull(total)) break;
      if (isEarly) this.#host.counters.add('dropped', { item: 'turn', reason: 'sessions_full' }, session.turns);
      total -= session.bytes;
      for (const deletion of await this.#turns.deletions(id)) writes.push(deletion);
      writes.push(...this.#move(id, session, { ...session, turns: 0, bytes: 0, isPartial: true }, 'emptied'));
    }
    const isLastResort = isNearlyFull(total) && writes.length === 0;
    for (const [id, session] of await this.#oldest('emptied', isLastResort ? 0 : KEEP_REVISION_MS)) {
      total -= SESSION_BYTES;
      writes.push({ key: SESSION + id }, { key: SESSION_STANDING + id }, { key: listKey(id, session) });
    }
    return this.#change(writes, total);
  }

  /** One batch of the sessions that have been on a list for `age` or longer, oldest first. */
  async #oldest(list: List, age: number): Promise<[string, Session][]> {
    const listed = await this.#store.retry(async () => {
      const found: [key: string, id: string][] = [];
      for await (const { key } of this.#store.scan(LISTS[list])) {
        const [, since, id = ''] = key.split('/');
        if (this.#uptime.now() - Number(since) < age || found.push([key, id]) >= MAX_SESSIONS_PER_COMMIT) break;
      }
      return found;
    });
    const sessions = await this.#read(listed.map(([, id]) => id));
    // Damage can leave a key on a list that its session has left. It would bring the session up again and again.
    const current = new Set([...sessions].map((each) => listKey(...each)));
    const stale = listed.flatMap(([key]) => (current.has(key) ? [] : { key }));
    if (stale.length > 0) return this.#store.commit([{ writes: stale }]).then(() => this.#oldest(list, age));
    let room = MAX_BYTES_PER_COMMIT;
    return [...sessions].filter(([, { bytes }]) => {
      room -= bytes;
      return room + bytes > 0;
    });
  }

  async #read(ids: readonly string[]): Promise<Map<string, Session>> {
    const values = await this.#store.get(ids.map((id) => SESSION + id));
    return new Map(values.flatMap((value, index) => (value ? [[ids[index] as string, fromJson<Session>(value)]] : [])));
  }

  #move(id: string, was: Session | undefined, session: Session, list: List): Write[] {
    const moved = { ...session, list, since: this.#uptime.now() };
    return [...(was ? [{ key: listKey(id, was) }] : []), putJson(listKey(id, moved), 0), putJson(SESSION + id, moved)];
  }

  #change(writes: readonly Write[], total: number): Change {
    if (total === this.#bytes) return { writes };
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
