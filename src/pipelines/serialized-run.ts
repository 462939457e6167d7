import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { lazy, withLazyFields } from '../lib/memo.js';
import { withoutModelName } from '../model/call-record.js';
import { exportedRow, makeRow, type Row } from '../model/row.js';
import type { Run } from '../model/run.js';
import type { Span } from '../model/span.js';
import { fromOtlpJson, toOtlpJson } from '../otlp/encode.js';

/** A run as one line of JSON, which is how it waits on disk. */
export type SerializedRun = string;

type StoredRow = ReturnType<typeof exportedRow>;

interface StoredRun extends Omit<Run, 'row' | 'spanRows' | 'provenance' | 'isNew'> {
  readonly row: StoredRow;
  /** A span's descendants follow it, so the spans of a span row are the next `spanCount`, including its own. */
  readonly spanRows: readonly { readonly row: StoredRow; readonly spanCount: number }[];
  readonly otlp: object;
}

export function serializeRun(run: Run, withSpans = false): SerializedRun {
  const { row, spanRows, calls, scores, alerts, awaited, revision } = run;
  return stringifyJson({
    row: exportedRow(row),
    spanRows: (withSpans ? spanRows() : []).map((each) => ({ row: exportedRow(each), spanCount: each.spans.length })),
    otlp: toOtlpJson({ spans: withSpans ? row.spans : [], logs: [] }),
    calls: calls?.map(withoutModelName),
    scores,
    alerts,
    awaited,
    revision,
  } satisfies StoredRun);
}

export function deserializeRun(serialized: SerializedRun): Run {
  const { row, spanRows, otlp, ...rest } = parseExactly(serialized) as StoredRun;
  const spans = lazy(() => {
    const byId = new Map<string | null, Span>(fromOtlpJson(stringifyJson(otlp)).map((span) => [span.spanId, span]));
    return spanRows.flatMap((each) => byId.get(each.row.span_id) ?? []);
  });
  const toRow = (stored: StoredRow, from: number, count: number): Row =>
    withLazyFields(exportedRow(makeRow(stored)), { spans: () => spans().slice(from, from + count) });
  return {
    ...rest,
    isNew: true,
    provenance: undefined,
    row: toRow(row, 0, spanRows.length),
    spanRows: lazy(() => spanRows.map((each, index) => toRow(each.row, index, each.spanCount))),
  };
}
