import { DiskQueue, type QueueEntry } from '../store/disk-queue.js';
import { type Change, combine, type State, sortable } from '../store/state.js';

const MAX_EXPIRED_PER_COMMIT = 5000;

export interface Page extends QueueEntry {
  readonly label: string;
  /** Orders the pages of all retention logs. */
  readonly sequence: number;
  /** The date when the page was written. */
  readonly at: number;
}

/** Stored pages of text, with a limit on their size and age. The oldest are deleted first. */
export class RetentionLog {
  /** By label, oldest first. */
  readonly pages = new Map<string, Page>();
  readonly #prefix: string;
  readonly #queue: DiskQueue<Page>;
  readonly #quota: number;
  readonly #sequence: { next: number };

  constructor(state: State, name: string, quota: number, sequence: { next: number }) {
    this.#prefix = `history/${name}/`;
    this.#queue = new DiskQueue(state, this.#prefix);
    this.#quota = quota;
    this.#sequence = sequence;
  }

  async recover(): Promise<void> {
    await this.#queue.recover((name, value) => this.#pageOf(name, value));
    for (const page of this.#queue.ready.values()) {
      this.pages.set(page.label, page);
      this.#sequence.next = Math.max(this.#sequence.next, page.sequence + 1);
    }
  }

  /** Adds a page, and deletes any earlier page with the same label. */
  add(text: string, at: number, label = String(this.#sequence.next)): Change {
    const value = Buffer.from(text);
    const page = this.#pageOf(`${sortable(this.#sequence.next++)}/${at}/${label}`, value);
    const replaced = this.pages.get(label);
    return combine([...(replaced ? [this.#remove(replaced)] : []), this.#queue.add(page, value)], () =>
      this.pages.set(label, page),
    );
  }

  async read(page: Page): Promise<Buffer | undefined> {
    return (await this.#queue.read([page]))[0];
  }

  /** Deletes the pages that are over the quota, or were written before `time`. */
  expire(time: number): Change {
    const removals: Change[] = [];
    let bytes = this.#queue.bytes;
    for (const page of this.#queue.ready.values()) {
      if ((bytes <= this.#quota && page.at >= time) || removals.length >= MAX_EXPIRED_PER_COMMIT) break;
      removals.push(this.#remove(page));
      bytes -= page.bytes;
    }
    return combine(removals);
  }

  #remove(page: Page): Change {
    return combine([this.#queue.remove(page)], () => this.pages.delete(page.label));
  }

  #pageOf(name: string, value: Buffer): Page {
    const [sequence, at, label = ''] = name.split('/');
    const bytes = this.#prefix.length + name.length + value.length;
    return { name, label, sequence: Number(sequence), at: Number(at), bytes };
  }
}
