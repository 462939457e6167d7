import type { Host } from '../component/host.js';
import type { ServiceSettings } from '../config/service-settings.js';
import { type Change, fromExactJson, type State } from '../store/state.js';
import type { Content } from './content.js';
import { decodeNote, encodeNote, encodePart, isFirstNote, type Note } from './notes.js';
import { type Page, RetentionLog } from './retention-log.js';
import { TokenBucket } from './token-bucket.js';

const MAX_CONTENT_BYTES = 2 ** 20;
const MAX_LATE_TRACES = 10_000;
/** A search yields to the event loop after reading this much. */
const YIELD_AFTER_BYTES = 2 ** 20;

/**
 * What happened to recent traces, for the dashboard and `evalcol explain`. Every trace gets a short note. Failures and a
 * sample of the rest also keep their content: the row and an outline of its spans.
 *
 * The notes of one commit are one page, with no index, because every trace pays for a write and only a person's question
 * pays for a search. Traces with content have their own retention logs, so that a flood of others does not evict them.
 */
export class History {
  readonly isOn: boolean;
  readonly maxContentBytes: number;
  /** The rate limits on content. Failures have their own, so that the sample cannot use it up. */
  readonly contentLimits: { readonly failures: TokenBucket; readonly sample: TokenBucket };
  /** `full` has the notes of traces whose content is kept, and `brief` those of all others. */
  readonly #logs: { readonly brief: RetentionLog; readonly full: RetentionLog; readonly content: RetentionLog };
  readonly #maxAge: number;
  readonly #host: Host;
  /** Counts of late items, by trace id. */
  readonly #late = new Map<string, number>();

  constructor(settings: ServiceSettings['history'], state: State, host: Host) {
    const { enabled, max_age, max_size, content_per_second } = settings;
    const sequence = { next: 0 };
    const log = (name: string, share: number) =>
      new RetentionLog(state, name, enabled ? max_size * share : 0, sequence);
    const bucket = () => new TokenBucket(content_per_second, host.clock);
    this.#logs = { brief: log('brief', 3 / 8), full: log('full', 1 / 8), content: log('content', 1 / 2) };
    this.isOn = enabled;
    this.maxContentBytes = Math.min(MAX_CONTENT_BYTES, max_size / 8);
    this.contentLimits = { failures: bucket(), sample: bucket() };
    this.#maxAge = max_age;
    this.#host = host;
  }

  async recover(): Promise<void> {
    for (const log of Object.values(this.#logs)) await log.recover();
  }

  hasContent(id: string): boolean {
    return this.#logs.content.pages.has(id);
  }

  /** Stores encoded notes and contents, each by trace id. */
  write(notes: ReadonlyMap<string, string>, contents: ReadonlyMap<string, string>): Change[] {
    const at = this.#host.clock.date();
    const lines = { brief: [] as string[], full: [] as string[] };
    for (const [id, note] of notes) (contents.has(id) || this.hasContent(id) ? lines.full : lines.brief).push(note);
    return [
      ...(['brief', 'full'] as const).flatMap((name) =>
        lines[name].length > 0 ? this.#logs[name].add(lines[name].join('\n'), at) : [],
      ),
      ...[...contents].map(([id, text]) => this.#logs.content.add(text, at, id)),
    ];
  }

  /** Counts late items that change no score. The next `maintain` writes the count. */
  noteLate(id: string, items: number): void {
    if (!this.isOn) return;
    if (this.#late.size < MAX_LATE_TRACES) this.#late.set(id, (this.#late.get(id) ?? 0) + items);
    else this.#host.counters.add('dropped', { item: 'history_note', reason: 'too_many_late_traces' });
  }

  /** Deletes expired pages, and writes the counts of late items. */
  maintain(): Change[] {
    const at = this.#host.clock.date();
    const notes = new Map([...this.#late].map(([id, late]) => [id, encodeNote(id, false, [encodePart({ at, late })])]));
    this.#late.clear();
    const expired = Object.values(this.#logs).map((log) => log.expire(at - this.#maxAge));
    return [...expired, ...this.write(notes, new Map())];
  }

  /** Reads the pages of notes, newest first. */
  async *pages(): AsyncIterable<Page & { readonly value: Buffer }> {
    const { brief, full } = this.#logs;
    const pages = [brief, full].flatMap((log) => [...log.pages.values()].map((page) => ({ log, page })));
    let read = 0;
    for (const { log, page } of pages.sort((a, b) => b.page.sequence - a.page.sequence)) {
      const value = await this.#read(log, page);
      if (value) yield { ...page, value };
      read += page.bytes;
      if (read >= YIELD_AFTER_BYTES) read = await new Promise((resolve) => setImmediate(resolve, 0));
    }
  }

  /** Returns a trace's notes, oldest first. If its id has been reused, these are the notes of the latest trace. */
  async notesOn(id: string): Promise<Note[]> {
    const notes: Note[] = [];
    for await (const { value } of this.pages()) {
      const lines = value.includes(id) ? value.toString().split('\n') : [];
      const line = lines.find((each) => each.startsWith(id));
      if (!line) continue;
      if (isFirstNote(line) && notes.some(({ summary }) => summary && summary.revision === undefined)) break;
      notes.unshift(decodeNote(line));
    }
    return notes;
  }

  async contentOf(id: string): Promise<Content | undefined> {
    const page = this.#logs.content.pages.get(id);
    const value = page && (await this.#read(this.#logs.content, page));
    return value && fromExactJson<Content>(value);
  }

  async #read(log: RetentionLog, page: Page): Promise<Buffer | undefined> {
    return this.isOn && page.at >= this.#host.clock.date() - this.#maxAge ? log.read(page) : undefined;
  }
}
