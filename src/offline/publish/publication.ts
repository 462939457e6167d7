import { asText, type Fields } from '../../lib/json.js';
import type { Row } from '../../model/row.js';
import { type Score, stableId } from '../../model/score.js';
import type { DatasetHost } from '../../platforms/example.js';
import type { Scorecard } from '../scorecard/scorecard.js';

/** The results of an experiment or of `eval`, held in memory. */
export interface LoadedResult {
  readonly scorecard: Pick<Scorecard, 'title' | 'generated_at' | 'metadata' | 'summary_scores'>;
  readonly cases: readonly { readonly row: Omit<Row, 'spans'>; readonly scores: readonly Score[] }[];
}

/** One run, published as a trace of its own. Its ids are derived from the result, so publishing again is idempotent. */
export interface PublishedRun {
  readonly row: Omit<Row, 'spans'>;
  readonly traceId: string;
  readonly rootId: string;
  /** Milliseconds since 1970. */
  readonly start: number;
  /** The scores that have a value, changed to refer to `traceId`. */
  readonly scores: readonly Score[];
  /** Everything about the run for which the platforms have no field. */
  readonly metadata: Fields;
}

export interface Publication {
  readonly id: string;
  readonly name: string;
  readonly description: string | undefined;
  readonly metadata: Fields;
  readonly runs: readonly PublishedRun[];
  /** Scores of the whole experiment. */
  readonly summaries: readonly Score[];
}

/** Links an experiment to a dataset on the platform, and each run to the id of its example there. */
export interface DatasetLink {
  readonly datasetId: string;
  exampleOf(run: PublishedRun): string;
}

/** Writes an experiment to one platform. */
export interface Publisher {
  readonly datasets: DatasetHost;
  /** Returns the reason why the platform would refuse or drop this score, if any. Nothing is written. */
  problemWith(score: Score): Promise<string | undefined>;
  /** Writes the experiment, and is safe to repeat. Returns a message for each thing that the platform refused. */
  write(publication: Publication, link: DatasetLink): Promise<string[]>;
}

export const hexId = (text: string, digits: 16 | 32) => stableId(text).replaceAll('-', '').slice(-digits);

export function publicationOf({ scorecard, cases }: LoadedResult): Publication {
  const { title, generated_at, summary_scores } = scorecard;
  const { description, experiment, ...metadata } = scorecard.metadata;
  const id = stableId(`experiment\n${title}\n${generated_at}`);
  const { framework, framework_version } = metadata;
  const frameworkFields = framework == null ? {} : { framework, framework_version };

  const runs = cases.map(({ row, scores }): PublishedRun => {
    // The platform may have the run's original trace already, so reusing its id would duplicate spans there.
    const traceId = hexId(`${id}\ntrace\n${row.id}`, 32);
    const start = Date.parse(row.start_time ?? generated_at);
    const unscored = scores.flatMap(({ name, status, comment }) =>
      status === 'scored' ? [] : { name, status, comment },
    );
    const { trace_id, session_id, case_id, service, models, usage, cost_usd, latency_ms, steps, flags } = row;
    const ids = { row_id: row.id, trace_id, session_id, case_id };
    const details = { service, models, usage, cost_usd, latency_ms, steps, flags, unscored };
    return {
      row,
      traceId,
      rootId: hexId(`${id}\nroot\n${row.id}`, 16),
      start,
      scores: scores
        .filter(({ status }) => status === 'scored')
        .map(({ revision: _, ...score }) => ({
          ...score,
          id: stableId(`${id}\n${score.id}`),
          trace_id: traceId,
          span_id: null,
          timestamp: new Date(start).toISOString(),
          metadata: { ...score.metadata, ...(score.span_id && { span_id: score.span_id }) },
        })),
      metadata: { ...row.metadata, ...withoutBlanks({ ...frameworkFields, ...ids, ...details }) },
    };
  });

  const summaries = summary_scores.flatMap(({ name, value, comment = null }, at): Score[] => {
    if (value === null) return [];
    const type = typeof value === 'number' ? 'numeric' : typeof value === 'boolean' ? 'boolean' : 'text';
    const target = { row_id: '', trace_id: null, span_id: null, session_id: null, timestamp: generated_at };
    const scoreId = stableId(`${id}\nsummary\n${at}`);
    return [{ id: scoreId, name, status: 'scored', type, value, passed: null, comment, ...target, metadata: {} }];
  });
  // The name must be unique, but the title of an `eval` is only a file's name, so part of the id is added.
  const name = asText(experiment) ?? `${title}-${id.slice(0, 8)}`;
  return { id, name, description: asText(description), metadata, runs, summaries };
}

function withoutBlanks(fields: Fields): Fields {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value != null && !(Array.isArray(value) && value.length === 0)),
  );
}
