import type { Host } from '../component/host.js';
import type { AcceptResult, Decoded, Payload } from '../component/receiver.js';
import { traced } from '../component/self-tracing.js';
import { messageOf } from '../lib/errors.js';
import type { DueTrace } from './assembly/assembly.js';
import { type Fragments, splitByTrace } from './assembly/fragments.js';
import type { LoggedRequest, SpanBuffer } from './assembly/span-buffer.js';
import type { Checkpoints } from './commit/checkpoints.js';
import type { Transaction } from './commit/transaction.js';
import type { Admission } from './ingest/admission.js';
import { countReceived } from './ingest/counts.js';
import type { Ingester } from './ingest/ingester.js';
import { noteOf, type Refusals } from './ingest/refusals.js';
import type { ServiceStats } from './query/stats.js';
import type { TraceBatcher } from './scoring/trace-batcher.js';
import type { TraceScorer } from './scoring/trace-scorer.js';

// The path of a span, from its request to its exported scores, in the six steps of docs/architecture.md.
// `accept` runs for each request. Its traces then wait in assembly, until the scheduler calls `finish` for them.

export interface SpanPathParts {
  readonly admission: Admission;
  readonly ingester: Ingester;
  readonly refusals: Refusals;
  readonly buffer: SpanBuffer;
  readonly batcher: TraceBatcher;
  readonly scorer: TraceScorer;
  readonly checkpoints: Checkpoints;
  readonly stats: ServiceStats;
  readonly host: Host;
  assembleOrQueue(request: LoggedRequest, fragments: Fragments): Promise<number>;
  begin(): Transaction;
}

export type SpanPath = ReturnType<typeof createSpanPath>;

export function createSpanPath(parts: SpanPathParts) {
  const { admission, ingester, refusals, buffer, batcher, scorer, checkpoints, stats, host, begin } = parts;

  /** The sender gets its 200 when this resolves to `accepted`. From then on, a crash cannot lose the request. */
  async function accept(receiver: string, payload: Payload, decoded: Decoded): Promise<AcceptResult> {
    // 1. Receive. The receiver has decoded the request. At a limit it is refused here, and the sender retries.
    const fragments = splitByTrace(decoded);
    const refuse = async (reason: string): Promise<AcceptResult> => {
      await refusals.add(noteOf(fragments));
      return { status: 'busy', reason };
    };
    const reason = admission.refusalOf(fragments);
    if (reason !== undefined) return refuse(reason);

    let rejected = 0;
    try {
      // 2. Log. The body is appended to the write-ahead log, and synced.
      // 3. Assemble. Its spans then join their open traces, which wait until they have been quiet for long enough.
      //    While scoring is behind, the request first waits in the log, as part of the backlog.
      if (fragments.size > 0)
        rejected = await ingester.append(receiver, payload, decoded, (request) =>
          parts.assembleOrQueue(request, fragments),
        );
    } catch (error) {
      return refuse(`the request could not be stored: ${messageOf(error)}`);
    }
    countReceived(host, stats, payload, decoded, fragments);
    if (rejected === 0) return { status: 'accepted', rejected };
    return {
      status: 'accepted',
      rejected,
      reason: 'a trace is over service.limits.max_spans_per_trace or max_trace_size',
    };
  }

  /** Finishes one batch of the traces whose wait is over. Resolves to false if there was none. */
  async function finish(due: Iterable<DueTrace>): Promise<boolean> {
    const { batch, traces, markFinished } = batcher.close(due);
    if (batch.length === 0) return false;

    const scoreAndCommit = async () => {
      // 4. Score. The traces go through the pipelines, and the results collect in a transaction.
      const transaction = begin();
      const records = await scorer.score(batch, transaction);

      // 5. Commit. One atomic write stores the records in the outboxes, marks the traces finished, and moves the
      //    checkpoint. After a crash, either all of that has happened, or the traces are replayed from the log.
      const release = buffer.release(traces);
      await transaction.commit(
        [markFinished(records), release],
        checkpoints.replayStart(release.oldestNeeded()).position,
      );

      // 6. Deliver. The commit has woken each outbox's `QueueSender`, which sends the records in the background.
    };
    await batcher.watchForCrash(traces, () =>
      traced(host, 'score traces', { 'evalcol.traces': batch.length }, scoreAndCommit),
    );
    return true;
  }

  return { accept, finish };
}
