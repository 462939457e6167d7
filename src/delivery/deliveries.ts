import type { Channel } from '../component/exporter.js';
import type { Host } from '../component/host.js';
import type { Receipt } from '../history/notes.js';
import type { State } from '../store/state.js';
import type { ConfiguredChannel } from './channels.js';
import { linesOf, type ToLines } from './lines.js';
import { Outbox } from './outbox.js';
import { OutboxAdmin } from './outbox-admin.js';
import { type Bundle, DeliveryDraft } from './pending-records.js';
import { Courier } from './queue-sender.js';
import { track, type Whereabouts } from './tracking.js';

interface Line {
  readonly outlet: ConfiguredChannel;
  readonly outbox: Outbox;
  readonly courier: Courier;
}

/** An outbox and a courier for each channel of each exporter. */
export class Deliveries {
  readonly office: OutboxAdmin;
  /** A channel comes after the one that it follows. */
  readonly #lines = new Map<string, Line>();
  readonly #host: Host;

  constructor(outlets: readonly ConfiguredChannel[], state: State, host: Host) {
    this.#host = host;
    const sequence = { next: 0 };
    const reported = new Map(outlets.map(({ exporter }) => [exporter, new Set<string>()]));
    for (const outlet of outlets.toSorted((a, b) => Number(Boolean(a.follows)) - Number(Boolean(b.follows)))) {
      const { id, exporter, channel, settings, follows = '' } = outlet;
      const outbox = new Outbox(id, { ...settings, batch: channel.batchSize ?? Infinity, sequence }, state, host);
      const leader = this.#lines.get(follows)?.outbox;
      const round = { outbox, channel, retry: settings.retry, leader, reported: reported.get(exporter) ?? new Set() };
      this.#lines.set(id, { outlet, outbox, courier: new Courier(round, host) });
    }
    this.office = new OutboxAdmin(state, host, sequence, this.#lines);
  }

  get backlogs(): Record<string, number> {
    return Object.fromEntries([...this.#lines].map(([id, { outbox }]) => [id, outbox.records]));
  }

  reports() {
    return [...this.#lines].map(([id, { outbox, courier }]) => {
      const { records, age, rejected } = outbox;
      return { id, records, age, rejected, fault: courier.fault?.reason ?? null };
    });
  }

  /** Where one trace's records are, for each outlet. `ids` are those by which a record shows that it is the trace's. */
  async track(receipts: readonly Receipt[], ids: readonly string[]): Promise<(Whereabouts & { exporter: string })[]> {
    const found = [...this.#lines].map(async ([exporter, { outbox, courier }]) => {
      const own = receipts.filter(([outlet]) => outlet === exporter);
      return { exporter, ...(await track(outbox, courier.fault?.reason, own, ids)) };
    });
    const gone = new Set(
      receipts.flatMap(([outlet, queued]) => (queued > 0 && !this.#lines.has(outlet) ? outlet : [])),
    );
    const why = 'it is no longer in a pipeline. What it had not delivered stays on disk, and "evalcol outbox" lists it';
    return [
      ...(await Promise.all(found)),
      ...[...gone].map((exporter) => ({ exporter, status: 'unknown' as const, why })),
    ];
  }

  async recover(): Promise<void> {
    for (const { id, records } of await this.office.recover()) {
      if (this.#lines.has(id) || records === 0) continue;
      this.#host.log.warn(
        { exporter: id },
        `Exporter ${id} is no longer in a pipeline. Its undelivered records stay on disk until it is`,
      );
    }
  }

  start(): void {
    const lines = [...this.#lines.values()];
    for (const { outbox } of lines) {
      const concerned = lines.filter(({ outlet }) => outlet.id === outbox.id || outlet.follows === outbox.id);
      outbox.onChange = () => {
        for (const { courier } of concerned) courier.wake();
      };
      outbox.onChange();
    }
  }

  bundle(
    outlet: string,
    select: (channel: Channel) => readonly unknown[] | undefined,
    toLines: ToLines = linesOf,
  ): Bundle {
    const texts: string[] = [];
    let fault: string | undefined;
    try {
      const { channel } = (this.#lines.get(outlet) as Line).outlet;
      for (const record of select(channel) ?? []) texts.push(channel.encode?.(record) ?? JSON.stringify(record));
    } catch (error) {
      fault = String((error as Error | undefined)?.name);
    }
    const { block, start, end, records } = toLines(texts);
    return { outlet, block, start, end, records, fault };
  }

  draft(): DeliveryDraft {
    return new DeliveryDraft([...this.#lines.values()].map(({ outbox }) => outbox));
  }

  /** Resolves when every record that is due has been delivered, unless its channel is waiting out a fault. */
  async settled(): Promise<void> {
    do await new Promise(setImmediate);
    while ([...this.#lines.values()].some(({ courier }) => courier.isBusy));
  }

  async stop(): Promise<void> {
    const stopped = new Map<string, Promise<void>>();
    for (const [id, { outlet, courier }] of this.#lines)
      stopped.set(id, courier.stop(stopped.get(outlet.follows ?? '')));
    await Promise.all(stopped.values());
  }
}
