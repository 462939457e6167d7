import { isSession, type Run } from '../model/run.js';
import { type Alert, outcomeOfScore, type Score } from '../model/score.js';
import type { Pipelines } from '../pipelines/pipelines.js';
import type { RowProgress } from '../pipelines/progress.js';
import { clip, encodeContent } from './content.js';
import type { History } from './history.js';
import {
  type CloseInfo,
  cachedPartEncoder,
  type EvaluatorNote,
  type EvaluatorOutcome,
  encodePart,
  joinParts,
  type Summary,
  sessionNoteId,
} from './notes.js';
import type { TokenBucket } from './token-bucket.js';

const MAX_COMMENT_LENGTH = 300;
const MAX_LABEL_LENGTH = 200;
const MAX_SCORES = 100;
/** Content costs one token of its rate limit for each this many bytes, and at least one. */
const BYTES_PER_TOKEN = 32 * 1024;
/** If an evaluator gave a trace several scores, its outcome is the first of these that any of them has. */
const OUTCOMES = ['failed', 'error', 'passed', 'scored', 'skipped'] as const;

/** What history is to keep of one pass of one row. */
export interface EncodedHistory {
  /** The id that the row's notes are stored under. */
  readonly id: string;
  /** An encoded part of a note. */
  readonly part: string;
  readonly content: EncodedContent | undefined;
}

/** The content that is to be kept, or why none is. */
type EncodedContent =
  { readonly text: string; readonly limit: TokenBucket; readonly spent: number } | { readonly dropped: string };
const OVER_RATE: EncodedContent = { dropped: 'over_rate' };

/** An alert as history keeps it, and the trace that it goes with. */
export interface TraceAlert {
  readonly id: string;
  readonly alert: Alert;
}

/** Returns the tokens of content that will not be stored after all, so that another trace can use them. */
export function refundContent({ content }: EncodedHistory): void {
  if (content && 'text' in content) content.limit.spend(-content.spent);
}

const isBad = (score: Score) => score.passed === false || score.status === 'error';

/** Encodes what a pass did with each row. Everything in history comes through here, and so through every `redact`. */
export class HistoryEncoder {
  readonly #history: History;
  readonly #pipelines: Pipelines;
  readonly #encodeOutcomes = cachedPartEncoder();

  constructor(history: History, pipelines: Pipelines) {
    this.#history = history;
    this.#pipelines = pipelines;
    for (const limit of Object.values(history.contentLimits)) limit.refill();
  }

  /** `isFirst` is true for the first pass of each revision of a trace. */
  encode(progress: RowProgress, isFirst: boolean): EncodedHistory | undefined {
    const { run, omissions } = progress;
    if (!run) return undefined;
    const { row } = run;
    const id = isSession(run) ? sessionNoteId(row.session_id ?? row.id) : row.id;
    const needsNoContent = isSession(run) || (!isFirst && this.#history.hasContent(id));
    const content = needsNoContent ? undefined : this.#contentOf(run, progress);
    const isFull = needsNoContent || (content !== undefined && 'text' in content);
    const summary = isFirst ? this.#summarize(run, isFull) : undefined;
    const filters = omissions && this.#pipelines.transforms.flatMap((each) => omissions.get(each) ?? []);
    const verdicts = this.#evaluatorNotes(progress, isFull, filters?.[0]);
    return { id, part: joinParts([encodePart({ summary }), this.#encodeOutcomes({ filters, verdicts })]), content };
  }

  encodeAlert(alert: Alert, run: Run): TraceAlert[] {
    const id = alert.trace_id ?? run.row.trace_id;
    if (typeof id !== 'string') return [];
    return this.#pipelines.masks.run({ ...run, alerts: [alert] }).alerts.map((masked) => ({ id, alert: masked }));
  }

  /** Only this builds the row's lazy fields. A resumed row is considered again if a slow evaluator has failed it. */
  #contentOf(run: Run, { scores: decided, isResumed }: RowProgress): EncodedContent | undefined {
    const { contentLimits, maxContentBytes } = this.#history;
    let isFailure = run.row.error;
    for (const scores of decided.values()) isFailure ||= scores.some(isBad);
    if (isResumed && !isFailure) return undefined;
    const limit = isFailure ? contentLimits.failures : contentLimits.sample;
    // The content of an earlier revision must not stay beside the verdicts of this one.
    if (!limit.hasToken && !(run.revision && this.#history.hasContent(run.row.id))) return OVER_RATE;
    try {
      const text = encodeContent(this.#pipelines.masks.run(run), maxContentBytes);
      const spent = Math.max(1, (text?.length ?? maxContentBytes) / BYTES_PER_TOKEN);
      limit.spend(spent);
      return text === undefined ? { dropped: 'too_large' } : { text, limit, spent };
    } catch {
      return { dropped: 'unwritable' };
    }
  }

  #summarize({ row, revision }: Run, isFull: boolean): Omit<Summary, keyof CloseInfo> {
    const { label, text } = this.#pipelines.masks;
    return {
      name: row.name && clip(label(row.name), MAX_LABEL_LENGTH),
      service: row.service && clip(label(row.service), MAX_LABEL_LENGTH),
      session: row.session_id,
      input: isFull && row.input !== null ? clip(text(row.input), MAX_LABEL_LENGTH) : undefined,
      latency: row.latency_ms,
      cost: row.cost_usd,
      error: row.error,
      flags: row.flags,
      revision,
    };
  }

  /** A later pass lists only the evaluators that it knows something new about. */
  #evaluatorNotes(progress: RowProgress, isFull: boolean, filtered: string | undefined): EvaluatorNote[] {
    const { scores: decided, omissions, isWaiting, run } = progress;
    const verdicts: EvaluatorNote[] = [];
    for (const { id, name, level } of this.#pipelines.evaluators) {
      const scores = decided.get(id);
      const omission = omissions?.get(id);
      if (scores?.length) verdicts.push(this.#noteOf(name, scores, run as Run, isFull));
      else if (omission) verdicts.push([name, 'left_out', omission]);
      else if (progress.isQueuedIn(id)) verdicts.push([name, 'pending', 'it is in the queue of this slow evaluator']);
      else if (run && isSession(run) && level !== 'session') continue;
      else if (scores && level === 'session' && !(run && isSession(run)))
        verdicts.push([name, 'pending', 'its session is scored once that has been idle (service.sessions.idle)']);
      else if (scores || run?.scores.some((each) => (each.evaluator ?? each.name) === name)) continue;
      else if (isWaiting) verdicts.push([name, 'pending', 'it waits for a slow score']);
      else if (run) verdicts.push([name, 'left_out', filtered ?? 'the row did not go through its pipeline']);
    }
    return verdicts;
  }

  #noteOf(name: string, scores: readonly Score[], run: Run, isFull: boolean): EvaluatorNote {
    const { masks } = this.#pipelines;
    const outcome =
      scores.length === 1
        ? outcomeOfScore(scores[0] as Score)
        : (OUTCOMES.find((each) => scores.some((score) => outcomeOfScore(score) === each)) as EvaluatorOutcome);
    if (!isFull && outcome === 'passed') return [name, outcome, ''];
    const alike = scores.filter((score) => outcomeOfScore(score) === outcome);
    const { comment, value } = alike[0] as Score;
    const share = scores.length > 1 ? `${alike.length} of ${scores.length} scores: ` : '';
    const why = share + clip(masks.text(comment ?? `its value is ${value}`), MAX_COMMENT_LENGTH);
    if (!isFull) return [name, outcome, why];
    const shown = [...new Set([...alike, ...scores])].slice(0, MAX_SCORES);
    return [name, outcome, why, masks.run({ ...run, scores: shown }).scores];
  }
}
