import type { z } from 'zod';
import type { RowExpression, Run } from '../model/run.js';
import type { Span } from '../model/span.js';
import type { Definition } from './definition.js';
import { section, size, wait } from './settings.js';

// A score leaves as a record. Records wait in a queue on disk, go out in an `ExportBatch`, and get a `SendResult`.

/** One JSON value that `select` returned, read back from the queue. */
export interface ExportRecord<Value> {
  readonly value: Value;
  readonly bytes: number;
  /** For how many milliseconds the record has been postponed so far. */
  readonly waited: number;
  /** Gives this one record a result. The result stands even if `send` then throws. */
  settle(result: RecordResult): void;
}

/** The oldest records in a channel's queue. */
export interface ExportBatch {
  records<Value>(): readonly ExportRecord<Value>[];
  /** The same records as JSON lines, for a destination that takes them as they are. */
  readonly lines: Buffer;
  /** The last bookmark that the exporter committed, in this process or an earlier one, such as a file's offset. */
  readonly bookmark: unknown;
  /** Commits a bookmark now, ahead of a write. */
  saveBookmark(bookmark: unknown): Promise<void>;
  /** Aborts when shutdown has stopped waiting for the send. */
  readonly signal: AbortSignal;
}

/** The result of a send. It applies to every record of the batch that was not given a result of its own. */
export type SendResult = (
  | { readonly status: 'delivered' }
  /** Sending again cannot help, so the records become dead letters. `detail` may quote them, and is never logged. */
  | { readonly status: 'rejected'; readonly reason: string; readonly detail?: string | undefined }
  /** The records are tried again later. They do not hold up the records behind them. */
  | { readonly status: 'postponed'; readonly reason: string }
  /** Some records have their own results. The others are sent again at once. */
  | { readonly status: 'partial' }
  /** The whole queue waits, and then the records are sent again. A permanent error, such as a wrong key, needs a person. */
  | {
      readonly status: 'retry';
      readonly reason: string;
      readonly afterMs?: number | undefined;
      readonly isPermanent?: boolean;
    }
) & {
  /** Committed in the transaction that removes the records from the queue. */
  readonly bookmark?: unknown;
};

/** The results that can apply to a single record. */
export type RecordResult = Extract<SendResult, { status: 'delivered' | 'rejected' | 'postponed' }>;

/** Chooses records and sends them. The runtime owns the channel's queue, its backoff and its dead letters. */
export interface Channel {
  /** Returns the JSON values to queue for a run. It must have no side effect, because they may never be queued. */
  select(run: Run): readonly unknown[];
  /** The same for spans that arrived after their trace was scored. Each comes once, masked as the pipeline masks. */
  selectLate?(spans: readonly Span[]): readonly unknown[];
  /** A faster replacement for the default JSON encoding. It must return one line. */
  encode?(record: unknown): string;
  /** Called with one batch at a time. A throw counts as `retry`. */
  send(batch: ExportBatch): Promise<SendResult>;
  /** The most records in one batch. */
  readonly batchSize?: number;
  /** A run must meet this condition as well as the exporter's own `when`. */
  readonly when?: RowExpression<boolean> | undefined;
  /** Whether a run that waits for a slow score must keep its spans for this channel. */
  readonly needsSpans?: boolean;
  /** Names a side channel. A record of this channel is sent only after that channel's earlier records. */
  readonly follows?: string;
}

export interface Exporter extends Channel {
  /** Further channels, by name. Each has its own queue, so that a backlog in one delays no other. */
  readonly sideChannels?: Readonly<Record<string, Channel | undefined>>;
  /** Tries the connection for `validate --connect`, without changing anything. Returns warnings, or throws. */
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
    initial_interval: wait
      .prefault('1s')
      .describe('The wait after a first failure. Jitter shortens each wait by up to half.'),
    max_interval: wait.prefault('30s').describe('The wait doubles with each failure, up to this.'),
  }),
};

export type DeliverySettings = z.output<z.ZodObject<typeof deliverySettings>> & {
  readonly when?: RowExpression<boolean> | undefined;
};

export type ExporterDefinition<Schema extends z.ZodType<DeliverySettings> = z.ZodType<DeliverySettings>> = Definition<
  Exporter,
  Schema
>;

/** A plug-in's `config` need not have the delivery settings, because loading the plug-in adds them. */
export function defineExporter<Schema extends z.ZodType>(definition: Definition<Exporter, Schema>) {
  return definition;
}
