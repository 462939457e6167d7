import type { OpenTrace } from '../assembly/open-trace.js';
import type { SpanKeeper } from '../assembly/span-buffer.js';

/** Only a backlog makes a batch this large. Fewer commits are cheaper, until a batch outlives the young generation. */
export const BATCH_SPANS = 2048;
/** Results that were made ahead have outlived it already, so they go by their size, and several times as many fit. */
const BATCH_RESULT_BYTES = 4 * 2 ** 20;
/** Traces are read and become text a few at a time, so that they die young. */
export const SLICE_TRACES = 16;
/** Scoring ahead reads nothing back, and is quicker when each stage runs long enough to stay in the CPU's caches. */
export const REHEARSAL_SPANS = 512;

/** Takes items from the front for as long as their traces fit one batch. */
export function takeBatch<Item>(
  keeper: SpanKeeper,
  rehearsals: { resultBytes(trace: OpenTrace): number },
  items: Iterable<Item>,
  traceOf: (item: Item) => OpenTrace,
  onTaken?: (trace: OpenTrace) => void,
): Item[] {
  const fits = keeper.readBudget({ countsSpared: false });
  const batch: Item[] = [];
  let fullness = 0;
  for (const item of items) {
    const trace = traceOf(item);
    if (fullness >= 1 || !fits(trace)) break;
    fullness += rehearsals.resultBytes(trace) / BATCH_RESULT_BYTES || (trace.spanIds.size + 1) / BATCH_SPANS;
    batch.push(item);
    onTaken?.(trace);
  }
  return batch;
}
