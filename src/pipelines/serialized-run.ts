import { lazy, withLazyFields } from '../lib/memo.js';
import { exportedRow, makeRow, type Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { Span } from '../model/span.js';
import { fromOtlpJson, toOtlpJson } from '../otlp/encode.js';

/** A run as one line of JSON, fit to wait on disk. */
export type FrozenRun = string;

type StoredRow = ReturnType<typeof exportedRow>;

interface Stored extends Omit<Run, 'row' | 'spanRows' | 'isNew'> {
  readonly row: StoredRow;
  /** A span's descendants follow it, so its spans are the next `spanCount`, itself included. */
  readonly spanRows: readonly { readonly row: StoredRow; readonly spanCount: number }[];
  readonly otlp: object;
}

export function freeze({ row, spanRows, scores, alerts, awaited, revision }: Run, withSpans = false): FrozenRun {
  return JSON.stringify({
    row: exportedRow(row),
    spanRows: (withSpans ? spanRows() : []).map((each) => ({ row: exportedRow(each), spanCount: each.spans.length })),
    otlp: toOtlpJson({ spans: withSpans ? row.spans : [], logs: [] }),
    scores,
    alerts,
    awaited,
    revision,
  } satisfies Stored);
}

export function thaw(frozen: FrozenRun): Run {
  const { row, spanRows, otlp, ...rest } = JSON.parse(frozen) as Stored;
  const spans = lazy(() => {
    const decoded = fromOtlpJson(JSON.stringify(otlp));
    const byId = new Map<string | null, Span>(decoded.map((span) => [span.spanId, span]));
    return spanRows.flatMap((each) => byId.get(each.row.span_id) ?? []);
  });
  const revive = (stored: StoredRow, from: number, count: number): Row =>
    withLazyFields(exportedRow(makeRow(stored)), { spans: () => spans().slice(from, from + count) });
  return {
    ...rest,
    isNew: true,
    row: revive(row, 0, spanRows.length),
    spanRows: lazy(() => spanRows.map((each, index) => revive(each.row, index, each.spanCount))),
  };
}
