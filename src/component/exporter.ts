import type { z } from 'zod';
import type { Definition } from './definition.js';
import type { RowExpression, Run } from './processor.js';
import { section, size, wait } from './settings.js';
import type { Span } from '../model/span.js';

/** What became of one record. */
export type Fate =
  | { readonly status: 'delivered' }
  /** Sending again cannot help, and it becomes a dead letter. `detail` may quote the record, so it is never logged. */
  | { readonly status: 'rejected'; readonly reason: string; readonly detail?: string | undefined }
  /** It may succeed later, and waits out of the way of the records behind it. */
  | { readonly status: 'postponed'; readonly reason: string };

/** What became of the records of a shipment that were not settled one by one. */
export type Delivery = (
  | Fate
  /** Nothing is wrong. They come again at once, perhaps with more after them. */
  | { readonly status: 'unfinished' }
  /** They come again after a wait. A lasting fault, such as a wrong key, is one that a person must mend. */
  | {
      readonly status: 'retry';
      readonly reason: string;
      readonly afterMs?: number | undefined;
      readonly isLasting?: boolean;
    }
) & {
  /** Committed in one transaction with the delivery. */
  readonly bookmark?: unknown;
};

export interface Item<Value> {
  readonly record: Value;
  readonly bytes: number;
  /** For how many milliseconds it has been postponed so far. */
  readonly waited: number;
  /** Holds however `send` then ends. */
  settle(fate: Fate): void;
}

export interface Shipment {
  /** The oldest records not yet delivered, as JSON lines. */
  readonly lines: Buffer;
  /** The same, one by one, as `select` gave them. */
  items<Value>(): readonly Item<Value>[];
  /** What the exporter last committed, in this process or an earlier one. It lets a destination be written once. */
  readonly bookmark: unknown;
  /** Commits a bookmark ahead of a write. */
  saveBookmark(bookmark: unknown): Promise<void>;
  /** Aborts when shutdown has stopped waiting. */
  readonly signal: AbortSignal;
}

/** A run with only the scores and alerts that an exporter has not had yet. */
export interface Update extends Run {
  /** False when the exporter has had the row, and slow scores are following it. */
  readonly isNew: boolean;
}

/** One queue's worth of an exporter. It chooses, sends and classifies: backoff and dead letters belong to the runtime. */
export interface Channel {
  /** The records to queue for a run. Each must be a JSON value. It only chooses: they may never be queued. */
  select(update: Update): readonly unknown[];
  /** The same for spans that came after `select` had their trace: each once, and redacted as the pipeline does. */
  selectLate?(spans: readonly Span[]): readonly unknown[];
  /** A quicker way to a record's JSON than `JSON.stringify`, on one line. */
  encode?(record: unknown): string;
  /** Called for one shipment at a time. A throw counts as `retry`. */
  send(shipment: Shipment): Promise<Delivery>;
  /** The most records in one shipment. */
  readonly batch?: number;
  /** Applied as well as the exporter's own. */
  readonly when?: RowExpression<boolean> | undefined;
  /** Whether a run that waits for a slow score must keep its spans for this channel. */
  readonly needsSpans?: boolean;
  /** The side channel whose earlier records must have gone before any of these does. */
  readonly follows?: string;
}

export interface Exporter extends Channel {
  /** By name. Each has a queue of its own, so that a backlog in one delays no other. */
  readonly sideChannels?: Readonly<Record<string, Channel | undefined>>;
  /** For `validate --connect`. Changes nothing. Throws for a fault, and gives warnings. */
  check?(): Promise<readonly string[]>;
}

/** How the runtime queues and retries for an exporter. */
export const deliverySettings = {
  queue: section({
    max_size: size
      .prefault('1GiB')
      .describe(
        'Disk for undelivered records, and as much again for dead letters. Beyond it, new ones are dropped and counted.',
      ),
  }),
  retry: section({
    initial_interval: wait.prefault('1s').describe('The wait after a first failure.'),
    max_interval: wait.prefault('30s').describe('The wait doubles up to this.'),
  }),
};

export type DeliverySettings = z.output<z.ZodObject<typeof deliverySettings>> & {
  readonly when?: RowExpression<boolean> | undefined;
};

export type ExporterDefinition<Schema extends z.ZodType<DeliverySettings> = z.ZodType<DeliverySettings>> = Definition<
  Exporter,
  Schema
>;

export function defineExporter<Schema extends z.ZodType<DeliverySettings>>(definition: ExporterDefinition<Schema>) {
  return definition;
}
