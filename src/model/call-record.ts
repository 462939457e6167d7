import type { Amounts } from './budget.js';

/**
 * One model call as one trace recorded it. Two instrumentations can put one call into two traces, and these records
 * are how a sum across traces finds that out. The fields' names are stored. Times are milliseconds since 1970.
 */
export interface CallRecord {
  readonly traceId: string;
  readonly spanIds: readonly string[];
  /** A hash of what identifies the sending process. It is unset for a parent's total, and for a call with no times. */
  readonly process: string | undefined;
  readonly scopes: readonly string[];
  readonly start: number;
  readonly end: number;
  readonly failed: boolean;
  readonly model: string | undefined;
  /** These six are hashes, so that no text of the user's is kept. */
  readonly responseModel: number | undefined;
  readonly requestModel: number | undefined;
  readonly responseId: number | undefined;
  readonly reply: number | undefined;
  readonly session: number | undefined;
  readonly user: number | undefined;
  readonly input: number | undefined;
  readonly output: number | undefined;
  /** These are left unset when they are zero or false, which keeps a stored record short. */
  readonly cacheRead: number | undefined;
  readonly cacheWrite: number | undefined;
  readonly reasoning: number | undefined;
  readonly isTotal: true | undefined;
  /** Set for an embedding or similar call, which adds to the cost but not to the counts of calls and tokens. */
  readonly isCostOnly: true | undefined;
  readonly lacksUsage: true | undefined;
  readonly isUnpriced: true | undefined;
  readonly nanodollars: number | undefined;
  /** Set on a copy that takes a record back from the spend, because a revision of its trace no longer has it. */
  readonly isWithdrawn?: true;
}

/** Both spans of one call end when its response does, so they end within this many milliseconds of each other. */
export const MAX_END_GAP_MS = 1000;
/** How close both ends must be if neither a response id nor token counts can be compared. */
const MAX_BARE_GAP_MS = 50;
/** One span of a call runs inside the other, but their clocks may differ a little. */
const MIN_OVERLAP = 0.75;
/** A wrapper may start its span this much later than the SDK inside it, which matters only for a very quick call. */
const MAX_LATE_START_MS = 20;

export function amountsOf(record: CallRecord): Amounts {
  const { nanodollars, input, output, isTotal, isCostOnly, lacksUsage, isUnpriced } = record;
  return {
    nanodollars: nanodollars ?? 0,
    tokens: (input ?? 0) + (output ?? 0),
    calls: isTotal || isCostOnly ? 0 : 1,
    unpriced: lacksUsage || isUnpriced ? 1 : 0,
    uncounted: lacksUsage && !isCostOnly ? 1 : 0,
  };
}

/** The model's name is the one field that a `redact` would mask, and only the spend by model needs it. */
export const withoutModelName = (call: CallRecord): CallRecord => ({ ...call, model: undefined });

/** Whether two records are versions of one call in one trace, which gains spans as the trace grows. */
export function areVersions(a: CallRecord, b: CallRecord): boolean {
  return a.traceId === b.traceId && a.spanIds.some((id) => b.spanIds.includes(id));
}

const differ = (a: number | undefined, b: number | undefined) => a !== undefined && b !== undefined && a !== b;

/**
 * Whether two traces have recorded one call. A response id is never enough, because mocks, gateways and caches repeat
 * ids. Records from one instrumentation are always separate calls, however alike they are.
 */
export function areDuplicates(a: CallRecord, b: CallRecord): boolean {
  if (!ranTogether(a, b) || a.traceId === b.traceId || a.process === undefined || a.process !== b.process) return false;
  if (a.scopes.some((scope) => b.scopes.includes(scope))) return false;
  if (differ(a.responseId, b.responseId) || differ(a.session, b.session) || differ(a.user, b.user)) return false;
  const counts = compareCounts(a, b);
  if (counts === 'differ' || !mayBeOneModel(a, b)) return false;
  const sharesId = a.responseId !== undefined && a.responseId === b.responseId;
  if (sharesId && counts === 'agree') return true;
  if (differ(a.reply, b.reply)) return false;
  if (sharesId) return true;
  if (a.failed !== b.failed) return false;
  if (counts === 'agree') return true;
  const gap = Math.max(Math.abs(a.start - b.start), Math.abs(a.end - b.end));
  return gap <= MAX_BARE_GAP_MS && a.responseModel !== undefined && b.responseModel !== undefined;
}

function ranTogether(a: CallRecord, b: CallRecord): boolean {
  if (Math.abs(a.end - b.end) > MAX_END_GAP_MS) return false;
  const shared = Math.min(a.end, b.end) - Math.max(a.start, b.start);
  if (shared <= 0) return a.start === b.start && a.end === b.end;
  return shared + MAX_LATE_START_MS >= MIN_OVERLAP * Math.min(a.end - a.start, b.end - b.start);
}

function mayBeOneModel(a: CallRecord, b: CallRecord): boolean {
  if (!differ(a.responseModel, b.responseModel)) return true;
  // One span may have only the name that was asked for, such as a deployment's.
  return a.responseModel === b.requestModel || b.responseModel === a.requestModel;
}

const cachedOf = ({ cacheRead = 0, cacheWrite = 0 }: CallRecord) => cacheRead + cacheWrite;

/** A count of zero is how some instrumentations write one that they did not get. */
function compareCounts(a: CallRecord, b: CallRecord): 'agree' | 'differ' | 'unknown' {
  if (a.output && b.output && a.output !== b.output) return 'differ';
  if (!a.input || !b.input) return a.output && b.output ? 'agree' : 'unknown';
  if (a.input === b.input) return a.cacheRead && b.cacheRead && a.cacheRead !== b.cacheRead ? 'differ' : 'agree';
  // The span with the smaller input may have left out the cached tokens, or only those that were written.
  const larger = a.input > b.input ? a : b;
  const gap = Math.abs(a.input - b.input);
  return gap === cachedOf(larger) || gap === larger.cacheWrite ? 'agree' : 'differ';
}

/** What makes a record fuller, most important first. The last ones only make the choice independent of arrival order. */
const DETAIL: readonly ((call: CallRecord) => number)[] = [
  ({ input, output }) => (input ? 1 : 0) + (output ? 1 : 0),
  ({ nanodollars }) => (nanodollars === undefined ? 0 : 1),
  ({ lacksUsage }) => (lacksUsage ? 0 : 1),
  ({ input = 0, output = 0 }) => input + output,
  cachedOf,
  ({ reasoning = 0 }) => reasoning,
  ({ nanodollars = 0 }) => nanodollars,
];

/** Picks the record whose figures count for a call. Of equal ones, it picks the first. */
export function fullestOf(records: readonly CallRecord[]): CallRecord {
  return records.reduce((best, each) => {
    const lead = DETAIL.map((detail) => detail(each) - detail(best)).find((difference) => difference !== 0) ?? 0;
    return lead > 0 ? each : best;
  });
}
