import type { Host } from '../component/host.js';
import type { ServiceSettings } from '../config/service-settings.js';
import { type Change, fromJson, type State } from '../store/state.js';
import type { Content } from './content.js';
import { decodeNote, encodeNote, encodePart, isFirstNote, type Note } from './notes.js';
import { type Page, Shelf } from './retention-log.js';
import { Ration } from './token-bucket.js';

const LARGEST_CONTENT = 2 ** 20;
const MOST_LATE_TRACES = 10_000;
/** A search lets other work in after reading this much. */
const BYTES_AT_ONCE = 2 ** 20;

/**
 * What became of recent traces. The notes of one commit are one page, with no index: writing is paid for by every
 * trace, and searching only by whoever asks. Traces whose content is kept have shelves of their own, so that a flood
 * of others does not push them out.
 */
export class History {
  readonly isOn: boolean;
  readonly largestContent: number;
  /** Failures have a ration of their own, so that the sample cannot use it up. */
  readonly rations: { readonly failures: Ration; readonly sample: Ration };
  readonly #shelves: { readonly brief: Shelf; readonly full: Shelf; readonly content: Shelf };
  readonly #maxAge: number;
  readonly #state: State;
  readonly #host: Host;
  readonly #late = new Map<string, number>();

  constructor(
    { enabled, max_age, max_size, content_per_second }: ServiceSettings['history'],
    state: State,
    host: Host,
  ) {
    const sequence = { next: 0 };
    const shelf = (name: string, share: number) => new Shelf(name, enabled ? max_size * share : 0, sequence);
    this.#shelves = { brief: shelf('brief', 3 / 8), full: shelf('full', 1 / 8), content: shelf('content', 1 / 2) };
    this.isOn = enabled;
    this.largestContent = Math.min(LARGEST_CONTENT, max_size / 8);
    this.rations = {
      failures: new Ration(content_per_second, host.clock),
      sample: new Ration(content_per_second, host.clock),
    };
    this.#maxAge = max_age;
    this.#state = state;
    this.#host = host;
  }

  async recover(): Promise<void> {
    for (const shelf of Object.values(this.#shelves)) await shelf.recover(this.#state);
  }

  hasContent(id: string): boolean {
    return this.#shelves.content.pages.has(id);
  }

  /** Both are by id, and encoded. */
  write(notes: ReadonlyMap<string, string>, contents: ReadonlyMap<string, string>): Change[] {
    const at = this.#host.clock.date();
    const lines = { brief: [] as string[], full: [] as string[] };
    for (const [id, note] of notes) (contents.has(id) || this.hasContent(id) ? lines.full : lines.brief).push(note);
    return [
      ...(['brief', 'full'] as const).flatMap((name) =>
        lines[name].length > 0 ? this.#shelves[name].add(lines[name].join('\n'), at) : [],
      ),
      ...[...contents].map(([id, text]) => this.#shelves.content.add(text, at, id)),
    ];
  }

  /** Written by the next `upkeep`. */
  noteLate(id: string, items: number): void {
    if (!this.isOn) return;
    if (this.#late.size < MOST_LATE_TRACES) this.#late.set(id, (this.#late.get(id) ?? 0) + items);
    else this.#host.counters.add('dropped', { item: 'history_note', reason: 'too_many_late_traces' });
  }

  upkeep(): Change[] {
    const at = this.#host.clock.date();
    const notes = new Map([...this.#late].map(([id, late]) => [id, encodeNote(id, false, [encodePart({ at, late })])]));
    this.#late.clear();
    const expired = Object.values(this.#shelves).map((shelf) => shelf.expire(at - this.#maxAge));
    return [...expired, ...this.write(notes, new Map())];
  }

  /** The pages of notes, newest first. */
  async *pages(): AsyncIterable<Page & { readonly value: Buffer }> {
    const { brief, full } = this.#shelves;
    let read = 0;
    for (const page of [...brief.pages.values(), ...full.pages.values()].sort((a, b) => b.sequence - a.sequence)) {
      const value = await this.#read(page);
      if (value) yield { ...page, value };
      read += page.bytes;
      if (read >= BYTES_AT_ONCE) read = await new Promise((resolve) => setImmediate(resolve, 0));
    }
  }

  /** Oldest first. An id that came back after it was forgotten is a new trace. */
  async notesOn(id: string): Promise<Note[]> {
    const notes: Note[] = [];
    for await (const { value } of this.pages()) {
      if (!value.includes(id)) continue;
      const line = value
        .toString()
        .split('\n')
        .find((each) => each.startsWith(id));
      if (!line) continue;
      if (isFirstNote(line) && notes.some(({ summary }) => summary)) break;
      notes.unshift(decodeNote(line));
    }
    return notes;
  }

  async contentOf(id: string): Promise<Content | undefined> {
    const page = this.#shelves.content.pages.get(id);
    const value = page && (await this.#read(page));
    return value && fromJson<Content>(value);
  }

  async #read({ key, at }: Page): Promise<Buffer | undefined> {
    return this.isOn && at >= this.#host.clock.date() - this.#maxAge ? (await this.#state.get([key]))[0] : undefined;
  }
}
