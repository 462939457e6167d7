import type { Run } from '../model/run.js';
import { type Alert, outcomeOfScore, type Score } from '../model/score.js';
import type { Pipelines } from '../pipelines/pipelines.js';
import type { Progress } from '../pipelines/progress.js';
import { clip, encodeContent } from './content.js';
import type { History } from './history.js';
import {
  type Closing,
  type EvaluatorNote,
  type EvaluatorOutcome,
  encodePart,
  joinParts,
  repeatedPart,
  type Summary,
  sessionNoteId,
} from './notes.js';
import type { Ration } from './token-bucket.js';

const LONGEST_COMMENT = 300;
const LONGEST_LABEL = 200;
const MOST_SCORES = 100;
/** Content of this size counts as one against a ration. */
const USUAL_CONTENT = 32 * 1024;
/** Of an evaluator's scores on one trace, the first of these speaks for all. */
const RULINGS = ['failed', 'error', 'passed', 'scored', 'skipped'] as const;

/** What history is to keep of one pass of one row. */
export interface Story {
  /** What its notes are filed under. */
  readonly id: string;
  /** An encoded part of a note. */
  readonly part: string;
  readonly content: Content | undefined;
}

/** The content that is to be kept, or why none is. */
type Content =
  { readonly text: string; readonly ration: Ration; readonly spent: number } | { readonly dropped: string };
const OVER_RATE: Content = { dropped: 'over_rate' };

/** An alert as history keeps it, and the trace that it goes with. */
export interface ToldAlert {
  readonly id: string;
  readonly alert: Alert;
}

/** For a story that will not be kept after all: another may have its content's place. */
export function retract({ content }: Story): void {
  if (content && 'text' in content) content.ration.spend(-content.spent);
}

const isBad = (score: Score) => score.passed === false || score.status === 'error';

/** Puts passes into words. Nothing reaches history but through here, and so through every `redact` of the config. */
export class Narrator {
  readonly #history: History;
  readonly #pipelines: Pipelines;
  readonly #encodeRulings = repeatedPart();

  constructor(history: History, pipelines: Pipelines) {
    this.#history = history;
    this.#pipelines = pipelines;
    for (const ration of Object.values(history.rations)) ration.refill();
  }

  /** `isFirst` is for the first pass of a trace. */
  tell(progress: Progress, isFirst: boolean): Story | undefined {
    const { run, omissions } = progress;
    if (!run) return undefined;
    const { row, revision } = run;
    const isSession = revision !== undefined;
    const id = isSession ? sessionNoteId(row.session_id ?? row.id) : row.id;
    const needsNoContent = isSession || (!isFirst && this.#history.hasContent(id));
    const content = needsNoContent ? undefined : this.#contentOf(run, progress);
    const isFull = needsNoContent || (content !== undefined && 'text' in content);
    const summary = isFirst ? this.#summarize(run, isFull) : undefined;
    const filters = omissions && this.#pipelines.filters.flatMap((each) => omissions.get(each) ?? []);
    const verdicts = this.#verdicts(progress, isFull, filters?.[0]);
    return { id, part: joinParts([encodePart({ summary }), this.#encodeRulings({ filters, verdicts })]), content };
  }

  tellAlert(alert: Alert, run: Run): ToldAlert[] {
    const id = alert.trace_id ?? run.row.trace_id;
    if (typeof id !== 'string') return [];
    return this.#pipelines.masks.run({ ...run, alerts: [alert] }).alerts.map((masked) => ({ id, alert: masked }));
  }

  /** The row's lazy text is built only here. A row that a slow evaluator fails gets a second chance. */
  #contentOf(run: Run, { scores: decided, isResumed }: Progress): Content | undefined {
    const { rations, largestContent } = this.#history;
    let isFailure = run.row.error;
    for (const scores of decided.values()) isFailure ||= scores.some(isBad);
    if (isResumed && !isFailure) return undefined;
    const ration = isFailure ? rations.failures : rations.sample;
    if (!ration.hasRoom) return OVER_RATE;
    try {
      const text = encodeContent(this.#pipelines.masks.run(run), largestContent);
      const spent = Math.max(1, (text?.length ?? largestContent) / USUAL_CONTENT);
      ration.spend(spent);
      return text === undefined ? { dropped: 'too_large' } : { text, ration, spent };
    } catch {
      return { dropped: 'unwritable' };
    }
  }

  #summarize({ row }: Run, isFull: boolean): Omit<Summary, keyof Closing> {
    const { label, text } = this.#pipelines.masks;
    return {
      name: row.name && clip(label(row.name), LONGEST_LABEL),
      service: row.service && clip(label(row.service), LONGEST_LABEL),
      session: row.session_id,
      input: isFull && row.input !== null ? clip(text(row.input), LONGEST_LABEL) : undefined,
      latency: row.latency_ms,
      cost: row.cost_usd,
      error: row.error,
      flags: row.flags,
    };
  }

  /** A later pass tells only of the evaluators that it has news of. */
  #verdicts(progress: Progress, isFull: boolean, filtered: string | undefined): EvaluatorNote[] {
    const { scores: decided, omissions, isWaiting, run } = progress;
    const verdicts: EvaluatorNote[] = [];
    for (const { id, name, level } of this.#pipelines.evaluators) {
      const scores = decided.get(id);
      const omission = omissions?.get(id);
      if (scores?.length) verdicts.push(this.#verdictOf(name, scores, run as Run, isFull));
      else if (omission) verdicts.push([name, 'left_out', omission]);
      else if (progress.isQueuedFor(id)) verdicts.push([name, 'pending', 'it is in the queue of this slow evaluator']);
      else if (run?.revision !== undefined && level !== 'session') continue;
      else if (scores && level === 'session' && run?.revision === undefined)
        verdicts.push([name, 'pending', 'its session is scored once that has been idle (service.sessions.idle)']);
      else if (scores || run?.scores.some((each) => (each.evaluator ?? each.name) === name)) continue;
      else if (isWaiting) verdicts.push([name, 'pending', 'it waits for a slow score']);
      else if (run) verdicts.push([name, 'left_out', filtered ?? 'the row did not go through its pipeline']);
    }
    return verdicts;
  }

  #verdictOf(name: string, scores: readonly Score[], run: Run, isFull: boolean): EvaluatorNote {
    const { masks } = this.#pipelines;
    const ruling =
      scores.length === 1
        ? outcomeOfScore(scores[0] as Score)
        : (RULINGS.find((each) => scores.some((score) => outcomeOfScore(score) === each)) as EvaluatorOutcome);
    if (!isFull && ruling === 'passed') return [name, ruling, ''];
    const alike = scores.filter((score) => outcomeOfScore(score) === ruling);
    const { comment, value } = alike[0] as Score;
    const share = scores.length > 1 ? `${alike.length} of ${scores.length} scores: ` : '';
    const why = share + clip(masks.text(comment ?? `its value is ${value}`), LONGEST_COMMENT);
    if (!isFull) return [name, ruling, why];
    const shown = [...new Set([...alike, ...scores])].slice(0, MOST_SCORES);
    return [name, ruling, why, masks.run({ ...run, scores: shown }).scores];
  }
}
