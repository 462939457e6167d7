import type { ServiceSettings } from '../../config/service-settings.js';
import type { Clock } from '../../lib/clock.js';
import { pause } from '../../lib/pause.js';
import type { Telemetry } from '../../model/span.js';
import { fromJson, putJson, type State } from '../../store/state.js';
import type { Fragments } from '../assembly/fragments.js';
import type { IdSet } from '../assembly/id-set.js';
import type { OpenTrace } from '../assembly/open-trace.js';
import { logDigest, type Refusal } from '../assembly/trace-record.js';
import type { Uptime } from '../uptime.js';

const REFUSED = 'refused/';
const UNREAD = 'refused_unread';

const MIN_RECORD_BYTES = 2 ** 20;
/** The memory that a trace takes in the record, apart from the ids of its items. */
const ENTRY_BYTES = 200;
const MAX_PERIODS = 1000;
/** A refusal is answered after this long even if it is not yet stored, because the disk may be why it was refused. */
const MAX_STORE_WAIT_MS = 250;
const MAINTAIN_EVERY_MS = 1000;

/** What was refused, as one JSON value, because in a cluster another replica may have refused it. */
export interface RefusalNote {
  /** For each trace, the ids of its refused spans and log records, joined by spaces. */
  readonly traces: readonly (readonly [traceId: string, items: string])[];
  /** Set if a request's ids could not be read: how many milliseconds ago the first such request came. */
  readonly unreadFor?: number | undefined;
}

interface Entry {
  readonly time: number;
  readonly items: string;
}

type Period = [from: number, to: number];
type Waited = Pick<OpenTrace, 'id' | 'firstSeen' | 'lastSeen'>;

interface RefusalParts {
  readonly settings: Pick<ServiceSettings, 'assembly' | 'limits'>;
  readonly state: State;
  readonly uptime: Uptime;
  readonly clock: Clock;
}

/** A log record has no id, so it is known by its digest. */
const itemsOf = ({ spans, logs }: Telemetry) => [...spans.map(({ spanId }) => spanId), ...logs.map(logDigest)];

/** Describes a refused request. Without `fragments`, its ids could not be read. */
export function noteOf(fragments: Fragments | undefined): RefusalNote {
  if (!fragments) return { traces: [], unreadFor: 0 };
  return { traces: [...fragments].map(([id, fragment]) => [id, itemsOf(fragment).join(' ')]) };
}

/**
 * The record of refused requests, which keeps the traces that they touched from passing. It lists the refused items, and
 * a trace is compared with that list when it closes. So an accepted request costs nothing here, and it does not matter
 * whether an item was accepted before its refusal or after.
 */
export class Refusals {
  readonly #parts: RefusalParts;
  /** By trace id, oldest first. */
  readonly #entries = new Map<string, Entry>();
  /** The traces whose entries have changed, and which may have been scored already. The reader removes each. */
  readonly unchecked = new Set<string>();
  #bytes = 0;
  /** When requests with unknown ids were refused, oldest first. */
  #unread: Period[] = [];
  /** The keys whose stored value is out of date. */
  #stale = new Set<string>();
  #lastWrite: Promise<void> = Promise.resolve();
  #nextWrite: Promise<void> | undefined;
  #maintainedAt = -Infinity;

  constructor(parts: RefusalParts) {
    this.#parts = parts;
  }

  /** Must be called before the log is replayed, because a refusal may be later than the checkpoint's time. */
  async recover(): Promise<void> {
    const { state, uptime } = this.#parts;
    const stored: [string, Entry][] = [];
    for await (const { key, value } of state.scan(REFUSED)) stored.push([key.slice(REFUSED.length), fromJson(value)]);
    for (const [id, entry] of stored.sort(([, a], [, b]) => a.time - b.time)) this.#set(id, entry);
    this.#stale.clear();
    const [unread] = await state.get([UNREAD]);
    if (unread) this.#unread = fromJson(unread);
    uptime.resumeFrom(Math.max(stored.at(-1)?.[1].time ?? 0, (this.#unread.at(-1)?.[1] ?? -1) + 1));
  }

  /**
   * Records a refusal. It takes effect at once, and this resolves when it is stored or that has failed. Traces that open
   * within `grace` milliseconds count as having been open.
   */
  async add({ traces, unreadFor }: RefusalNote, grace = 0): Promise<void> {
    const { settings, uptime, clock } = this.#parts;
    const time = uptime.now();
    if (unreadFor !== undefined) this.#addUnread(time - unreadFor, time + grace);
    for (const [id, items] of traces) {
      const known = this.#entries.get(id)?.items;
      const all = known === undefined ? items : [...new Set(`${known} ${items}`.split(' '))].join(' ');
      if (all !== known) this.#set(id, { time, items: all });
    }
    const limit = Math.max(MIN_RECORD_BYTES, settings.limits.span_memory / 2);
    for (const [id, oldest] of this.#entries) {
      if (this.#bytes <= limit) break;
      // Without its ids, the refusal counts against every trace that has been open since, or opens while it is retried.
      this.#addUnread(oldest.time, time + settings.assembly.quiet);
      this.#set(id, undefined);
    }
    const stored = new AbortController();
    void this.store().then(() => stored.abort());
    await pause(clock, MAX_STORE_WAIT_MS, stored.signal);
  }

  /** Whether `check` could find a refusal. It needs no spans. */
  mayCut(trace: Waited): boolean {
    return (this.#entries.size > 0 && this.#entries.has(trace.id)) || this.#wasOpenAtUnread(trace);
  }

  /** Says why a closed trace, with these digests of log records, may lack something. No resend can clear `unread`. */
  check(trace: OpenTrace, logs: readonly number[] | undefined): Refusal | undefined {
    if (trace.earlier?.refusal === 'unread' || this.#wasOpenAtUnread(trace)) return 'unread';
    return this.lacksItems(trace.id, trace.spanIds, logs) ? 'items' : undefined;
  }

  /** Whether a refused span or log record of the trace is not among these. Once all are, the refusal is forgotten. */
  lacksItems(traceId: string, spanIds: Pick<IdSet, 'has'>, logs: readonly number[] = []): boolean {
    const entry = this.#entries.size > 0 ? this.#entries.get(traceId) : undefined;
    if (!entry) return false;
    const digests = new Set(logs.map(String));
    if (entry.items.split(' ').some((item) => !digests.has(item) && !spanIds.has(item))) return true;
    this.#set(traceId, undefined);
    return false;
  }

  /** Once a second, forgets the refusals that no trace can be scored with any more, and stores what is not yet stored. */
  maintain(scoredThrough: number): void {
    const { settings, uptime } = this.#parts;
    if (uptime.now() - this.#maintainedAt < MAINTAIN_EVERY_MS) return;
    this.#maintainedAt = uptime.now();
    const expiry = scoredThrough - settings.assembly.max_age - settings.assembly.remember;
    for (const [id, { time }] of this.#entries) {
      if (time >= expiry) break;
      this.#set(id, undefined);
    }
    while (this.#unread[0] && this.#unread[0][1] < expiry) {
      this.#unread.shift();
      this.#stale.add(UNREAD);
    }
    if (this.#stale.size > 0) void this.store();
  }

  /** Never rejects. These keys belong to no transaction, so they can be written while the scheduler is busy or stuck. */
  store(): Promise<void> {
    this.#nextWrite ??= this.#lastWrite.then(async () => {
      this.#nextWrite = undefined;
      const keys = [...this.#stale];
      this.#stale = new Set();
      try {
        if (keys.length > 0) await this.#parts.state.commit(keys.map((key) => this.#writeOf(key)));
      } catch {
        // A deletion is not tried again, or a long failure would collect them without bound. It is repeated after a restart.
        for (const key of keys) if (this.#writeOf(key).value) this.#stale.add(key);
      }
    });
    this.#lastWrite = this.#nextWrite;
    return this.#nextWrite;
  }

  #writeOf(key: string): { key: string; value?: Buffer } {
    const value = key === UNREAD ? this.#unread[0] && this.#unread : this.#entries.get(key.slice(REFUSED.length));
    return value ? putJson(key, value) : { key };
  }

  #set(id: string, entry: Entry | undefined): void {
    const sizeOf = (each: Entry | undefined) => (each ? ENTRY_BYTES + each.items.length : 0);
    this.#bytes += sizeOf(entry) - sizeOf(this.#entries.get(id));
    this.#entries.delete(id);
    this.unchecked.delete(id);
    if (entry) {
      this.#entries.set(id, entry);
      this.unchecked.add(id);
    }
    this.#stale.add(REFUSED + id);
  }

  #addUnread(from: number, to: number): void {
    const added: Period = [from, to];
    for (let last = this.#unread.at(-1); last && last[1] >= added[0]; last = this.#unread.at(-1)) {
      [added[0], added[1]] = [Math.min(added[0], last[0]), Math.max(added[1], last[1])];
      this.#unread.pop();
    }
    const [first, second] = this.#unread;
    if (first && second && this.#unread.length >= MAX_PERIODS) this.#unread.splice(0, 2, [first[0], second[1]]);
    this.#unread.push(added);
    this.#stale.add(UNREAD);
  }

  /** A trace is open until its quiet period ends, however much later a backlog lets it be scored. */
  #wasOpenAtUnread({ firstSeen, lastSeen }: Waited): boolean {
    if (this.#unread.length === 0) return false;
    const latest = this.#unread.findLast(([from]) => from <= lastSeen + this.#parts.settings.assembly.quiet);
    return latest !== undefined && latest[1] >= firstSeen;
  }
}
