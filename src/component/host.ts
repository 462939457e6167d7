import type { Tracer } from '@opentelemetry/api';
import type { Clock } from '../lib/clock.js';

type Log = (fields: Readonly<Record<string, unknown>>, message: string) => void;

/** Prompts, answers and secrets never go in a log. */
export interface Logger {
  readonly info: Log;
  readonly warn: Log;
  readonly error: Log;
}

/** Every counter, with its labels. Label values come from the config or a fixed set, except for a bounded number of models. */
export const COUNTERS = {
  requests: { help: 'OTLP requests, by outcome.', labels: ['signal', 'outcome'] },
  received: { help: 'Spans and log records made durable.', labels: ['item'] },
  dropped: { help: 'Items that went no further, by reason.', labels: ['item', 'reason'] },
  damaged_records: { help: 'Stored records found damaged: restored, or lost.', labels: ['table', 'outcome'] },
  traces: { help: 'Traces finished, by what ended the wait.', labels: ['ended_by'] },
  revisions: { help: 'Times that a finished trace was scored again, by cause.', labels: ['cause'] },
  scored_ahead: { help: 'Traces scored speculatively, by whether the result was used.', labels: ['outcome'] },
  rows_received: { help: 'Rows of traces and sessions that entered the pipelines.', labels: [] },
  rows_done: { help: 'Rows that every evaluator is done with: scored, skipped or failed.', labels: ['outcome'] },
  model_calls: { help: 'Model calls of finished traces, by whether they are priced.', labels: ['model', 'outcome'] },
  model_spend_usd: { help: 'What finished traces are known to have cost.', labels: ['model'] },
  call_records: {
    help: 'Records of model calls that duplicate one in another trace, or that were forgotten early and so may count twice.',
    labels: ['outcome'],
  },
  evaluations: { help: 'What each evaluator did with each row.', labels: ['evaluator', 'outcome'] },
  rows: { help: 'What each processor that does not score did with each row.', labels: ['processor', 'outcome'] },
  judge_calls: { help: 'Requests to each judge, and rows that needed or got none.', labels: ['judge', 'outcome'] },
  judge_spend_usd: { help: 'What each judge is known to have cost.', labels: ['judge'] },
  budget_calls: {
    help: 'Model calls of finished traces, by how a budget charged them.',
    labels: ['budget', 'outcome'],
  },
  reloads: { help: 'Times that the config was read again.', labels: ['outcome'] },
  alerts: { help: 'Alerts raised.', labels: ['name'] },
  exports: { help: 'What happened to the records of each exporter.', labels: ['exporter', 'outcome'] },
} as const;

export type CounterName = keyof typeof COUNTERS;
export type Labels<Name extends CounterName> = Readonly<Record<(typeof COUNTERS)[Name]['labels'][number], string>>;

export interface Counters {
  add<Name extends CounterName>(name: Name, labels: Labels<Name>, amount?: number): void;
}

/** The process's clock, log, counters and output. They are passed in, so that tests can replace them. */
export interface Host {
  readonly clock: Clock;
  readonly log: Logger;
  readonly counters: Counters;
  /** Set when evalcol traces its own work. */
  readonly tracer?: Tracer | undefined;
  readonly stdout: NodeJS.WritableStream & { readonly isTTY?: boolean };
}

const REPEAT_AFTER_MS = 10 * 60_000;

/** Returns a function that logs at most one warning for each topic in ten minutes. Topics must come from a fixed set. */
export function occasionalWarnings({ clock, log }: Host): (topic: string, message: string) => void {
  const warnedAt = new Map<string, number>();
  return (topic, message) => {
    if (clock.now() - (warnedAt.get(topic) ?? -Infinity) < REPEAT_AFTER_MS) return;
    warnedAt.set(topic, clock.now());
    log.warn({ topic }, message);
  };
}
