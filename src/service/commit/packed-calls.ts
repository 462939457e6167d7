import { memoizeLast } from '../../lib/memo.js';
import type { CallRecord } from '../../model/call-record.js';

type Names = Pick<CallRecord, 'process' | 'scopes' | 'model'>;

/**
 * A finished trace's calls, as they wait for their commit. Under load, many thousands of results wait at once, and an
 * object for each call would keep the garbage collector busy. Span ids are left out, as only an open trace needs them.
 */
export interface PackedCalls {
  /** One for each call. Consecutive traces usually share the list. */
  readonly names: readonly Names[];
  /** The other fields of each call in turn, with NaN for one that is unset. */
  readonly numbers: readonly number[];
}

const NO_SPANS: readonly string[] = [];
const sharedNames = memoizeLast((names: readonly Names[]) => names);

/** `label` masks a model's name. */
export function packCalls(calls: readonly CallRecord[], label: (model: string) => string): PackedCalls {
  const numbers: number[] = [];
  for (const call of calls)
    numbers.push(
      call.start,
      call.end,
      call.failed ? 1 : 0,
      call.responseModel ?? NaN,
      call.requestModel ?? NaN,
      call.responseId ?? NaN,
      call.reply ?? NaN,
      call.session ?? NaN,
      call.user ?? NaN,
      call.input ?? NaN,
      call.output ?? NaN,
      call.cacheRead ?? NaN,
      call.cacheWrite ?? NaN,
      call.reasoning ?? NaN,
      call.isTotal ? 1 : 0,
      call.isCostOnly ? 1 : 0,
      call.lacksUsage ? 1 : 0,
      call.isUnpriced ? 1 : 0,
      call.nanodollars ?? NaN,
    );
  const names = calls.map(({ process, scopes, model }) => ({ process, scopes, model: model && label(model) }));
  // The copy has none of the spare room that a growing array keeps.
  return { names: sharedNames(names), numbers: numbers.slice() };
}

export function unpackCalls(traceId: string, { names, numbers }: PackedCalls): CallRecord[] {
  let at = 0;
  const next = () => {
    const value = numbers[at++] as number;
    return Number.isNaN(value) ? undefined : value;
  };
  return names.map(({ process, scopes, model }) => ({
    traceId,
    spanIds: NO_SPANS,
    process,
    scopes,
    start: next() as number,
    end: next() as number,
    failed: next() === 1,
    model,
    responseModel: next(),
    requestModel: next(),
    responseId: next(),
    reply: next(),
    session: next(),
    user: next(),
    input: next(),
    output: next(),
    cacheRead: next(),
    cacheWrite: next(),
    reasoning: next(),
    isTotal: next() === 1 || undefined,
    isCostOnly: next() === 1 || undefined,
    lacksUsage: next() === 1 || undefined,
    isUnpriced: next() === 1 || undefined,
    nanodollars: next(),
  }));
}
