import { asText, type Fields } from '../../lib/json.js';
import type { Row } from '../../model/row.js';
import { type Score, stableId } from '../../model/score.js';
import type { DatasetHost } from '../../platforms/example.js';
import type { Scorecard } from '../scorecard/scorecard.js';

/** A result to publish: an experiment's, or what `eval` wrote. */
export interface WholeResult {
  readonly scorecard: Pick<Scorecard, 'title' | 'generated_at' | 'metadata' | 'summary_scores'>;
  readonly cases: readonly { readonly row: Omit<Row, 'spans'>; readonly scores: readonly Score[] }[];
}

/** One run, as a trace of its own in the experiment. Its ids follow from the result, so a repeat lands on itself. */
export interface Item {
  readonly row: Omit<Row, 'spans'>;
  readonly traceId: string;
  readonly rootId: string;
  /** Milliseconds since 1970. */
  readonly start: number;
  /** Those that have a value, now about that trace. */
  readonly scores: readonly Score[];
  /** All that has no field of its own in a platform. */
  readonly metadata: Fields;
}

export interface Publication {
  readonly id: string;
  readonly name: string;
  readonly description: string | undefined;
  readonly metadata: Fields;
  readonly items: readonly Item[];
  /** About the whole experiment. */
  readonly summaries: readonly Score[];
}

export interface Placement {
  readonly datasetId: string;
  exampleOf(item: Item): string;
}

/** How one platform takes an experiment. */
export interface Publisher {
  readonly datasets: DatasetHost;
  /** Why the platform would refuse or drop this score. It only reads. */
  faultIn(score: Score): Promise<string | undefined>;
  /** Safe to repeat. Gives what was refused all the same. */
  write(publication: Publication, placement: Placement): Promise<string[]>;
}

export const hexId = (text: string, digits: 16 | 32) => stableId(text).replaceAll('-', '').slice(-digits);

export function publicationOf({ scorecard, cases }: WholeResult): Publication {
  const { title, generated_at, summary_scores } = scorecard;
  const { description, experiment, ...metadata } = scorecard.metadata;
  const id = stableId(`experiment\n${title}\n${generated_at}`);

  const items = cases.map(({ row, scores }): Item => {
    // The run's own trace may be in the platform already, where spans under its id would double it.
    const traceId = hexId(`${id}\ntrace\n${row.id}`, 32);
    const start = Date.parse(row.start_time ?? generated_at);
    const unscored = scores.flatMap(({ name, status, comment }) =>
      status === 'scored' ? [] : { name, status, comment },
    );
    const { trace_id, session_id, case_id, service, models, usage, cost_usd, latency_ms, steps, flags } = row;
    const known = {
      row_id: row.id,
      trace_id,
      session_id,
      case_id,
      service,
      models,
      usage,
      cost_usd,
      latency_ms,
      steps,
      flags,
      unscored,
    };
    const { framework, framework_version } = metadata;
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
      metadata: {
        ...row.metadata,
        ...withoutBlanks({ ...(framework != null && { framework, framework_version }), ...known }),
      },
    };
  });

  const summaries = summary_scores.flatMap(({ name, value, comment = null }, at): Score[] => {
    const type = typeof value === 'number' ? 'numeric' : typeof value === 'boolean' ? 'boolean' : 'text';
    const target = { row_id: '', trace_id: null, span_id: null, session_id: null, timestamp: generated_at };
    return value === null
      ? []
      : [
          {
            id: stableId(`${id}\nsummary\n${at}`),
            name,
            status: 'scored',
            type,
            value,
            passed: null,
            comment,
            ...target,
            metadata: {},
          },
        ];
  });
  // A name must be the experiment's alone, and the title of an `eval` is only its file's.
  return {
    id,
    name: asText(experiment) ?? `${title}-${id.slice(0, 8)}`,
    description: asText(description),
    metadata,
    items,
    summaries,
  };
}

function withoutBlanks(fields: Fields): Fields {
  return Object.fromEntries(
    Object.entries(fields).filter(([, value]) => value != null && !(Array.isArray(value) && value.length === 0)),
  );
}
