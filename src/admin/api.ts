import type { SpanOutline } from '../model/outline.js';
import type { FieldSource, UnreadAttribute } from '../model/provenance.js';
import type { Row } from '../model/row.js';
import type { Alert, Score } from '../model/score.js';

// The admin API's replies, read by the dashboard and `explain`. Times are Unix milliseconds, and null means unknown.

/** `GET /api/overview?window=15m`, or `1h` or `24h`. Counts cover that window, and other values are current. */
export interface Overview {
  readonly version: string;
  readonly now: number;
  readonly started_at: number;
  /** The URLs that accept spans, by receiver id and then by protocol. */
  readonly receivers: Readonly<Record<string, Readonly<Record<string, string>>>>;
  readonly health: {
    /** Why requests with spans are being refused. Null while they are accepted. */
    readonly refusal: string | null;
    readonly open_traces: number;
    readonly stored_bytes: number;
    /** How far scoring is behind the accepted spans. */
    readonly lag_ms: number;
    readonly last_span_at: number | null;
    /** One sentence for each problem that needs attention, such as an evaluator that scores nothing. */
    readonly warnings: readonly string[];
  };
  /** The start time of each bucket. A series has one value per bucket, which is null before the process started. */
  readonly times: readonly number[];
  readonly traffic: { readonly spans: Series; readonly traces: Series; readonly refused_requests: Series };
  readonly drops: readonly { readonly item: string; readonly reason: string; readonly count: number }[];
  readonly evaluators: readonly EvaluatorOverview[];
  readonly spend: readonly ModelSpend[];
  readonly budgets: readonly BudgetOverview[];
  readonly judges: readonly JudgeOverview[];
  readonly exporters: readonly ExporterOverview[];
}

export type Series = readonly (number | null)[];

export interface EvaluatorOverview {
  readonly name: string;
  readonly type: string;
  readonly threshold: number | null;
  readonly passed: number;
  readonly failed: number;
  /** Scores that have a value but no pass or fail verdict. */
  readonly unjudged: number;
  readonly skipped: number;
  readonly errors: number;
  /** Rows that got no score, counted by reason. */
  readonly left_out: Readonly<Record<string, number>>;
  /** Rows now waiting in the evaluator's lane. */
  readonly pending: number;
  readonly pass_rate: number | null;
  /** The 95% Wilson interval of the pass rate. */
  readonly interval: readonly [number, number] | null;
  /** Null in a bucket with no verdict. */
  readonly series: { readonly pass_rate: Series; readonly low: Series; readonly high: Series };
}

export interface ModelSpend {
  readonly model: string;
  readonly calls: number;
  /** Calls whose cost is unknown, and so not in `cost_usd`. */
  readonly unpriced_calls: number;
  readonly cost_usd: number | null;
}

export interface BudgetOverview {
  readonly name: string;
  readonly limit_usd: number;
  /** The budget's window, such as `1d`. */
  readonly window: string | null;
  /** The biggest spenders among the keys that were charged recently. */
  readonly keys: readonly { readonly key: string; readonly spent_usd: number; readonly is_over: boolean }[];
}

export interface JudgeOverview {
  readonly name: string;
  readonly model: string;
  /** Call counts, by outcome. */
  readonly calls: Readonly<Record<string, number>>;
  readonly spent_usd: number | null;
  /** These amounts cover the cap's own window, not the overview's. */
  readonly cap: { readonly limit_usd: number; readonly spent_usd: number; readonly resets_at: number | null } | null;
}

export interface ExporterOverview {
  /** `exporter`, or `exporter#channel`. */
  readonly id: string;
  readonly backlog: number;
  readonly oldest_age_ms: number | null;
  readonly delivered: number;
  readonly dead_letters: number;
  readonly dropped: number;
  /** The error that is blocking delivery, if any. */
  readonly fault: string | null;
}

/** `GET /api/traces`, newest first. It takes `failing` (an evaluator, or `*`), `service`, `session`, `limit` and `cursor`. */
export interface TraceList {
  readonly traces: readonly TraceSummary[];
  /** Pass this as `cursor` to get the next page. */
  readonly cursor: string | null;
  /** Recently seen service names, to offer in the filter. */
  readonly services: readonly string[];
}

export interface TraceSummary {
  readonly trace_id: string;
  readonly finished_at: number;
  readonly name: string | null;
  readonly service: string | null;
  readonly session_id: string | null;
  /** The start of the trace's input. Null if its content was not kept. */
  readonly input: string | null;
  readonly latency_ms: number | null;
  readonly cost_usd: number | null;
  readonly error: boolean;
  readonly flags: readonly string[];
  readonly passed: number;
  /** The evaluators that failed it. */
  readonly failing: readonly string[];
  readonly skipped: number;
  readonly errors: number;
  readonly pending: number;
}

/** `GET /api/traces/:id`. An unknown trace gets a 404 whose `error` gives the likely reasons. */
export interface Explanation {
  readonly trace_id: string;
  readonly state: 'open' | 'finished';
  /** Why the trace is still open and when it will close, or why it closed. */
  readonly why: string;
  readonly first_seen_at: number | null;
  readonly finished_at: number | null;
  readonly span_count: number;
  /** Further sentences: late spans, what each flag means, content that was not kept. */
  readonly notes: readonly string[];
  /** The row after `redact`. Null while the trace is open. It has only summary fields if the content was not kept. */
  readonly row: Partial<Omit<Row, 'spans'>> | null;
  /** In depth-first order. There may be fewer than `span_count`. */
  readonly spans: readonly SpanOutline[];
  /** The span and attributes that gave each field of the row. Empty if the content was not kept. */
  readonly sources: readonly FieldSource[];
  /** The attributes that evalcol does not know, and that seem to hold a field which the row lacks. */
  readonly unread: readonly UnreadAttribute[];
  /** The YAML that makes evalcol read `unread`, or null if there are none. */
  readonly suggested_config: string | null;
  readonly evaluators: readonly EvaluatorReport[];
  readonly deliveries: readonly DeliveryReport[];
  readonly alerts: readonly Alert[];
}

export type { SpanOutline };

export interface EvaluatorReport {
  readonly name: string;
  readonly outcome: 'passed' | 'failed' | 'scored' | 'skipped' | 'error' | 'pending' | 'left_out';
  readonly why: string;
  readonly scores: readonly Score[];
}

export interface DeliveryReport {
  /** `exporter`, or `exporter#channel`. */
  readonly exporter: string;
  readonly status: 'delivered' | 'waiting' | 'rejected' | 'dropped' | 'nothing_to_send' | 'unknown';
  readonly why: string;
}
