import { Attributes, type AttributeValue } from '../../model/attributes.js';
import { type Run, withdraws } from '../../model/run.js';
import type { Score } from '../../model/score.js';
import { attributesJson } from '../../otlp/encode.js';

const SEVERITY = { info: 9, warn: 13 };

const nanoseconds = (date: number) => `${Math.floor(date)}000000`;

function attributes(values: Readonly<Record<string, AttributeValue | undefined>>): object[] {
  const given = Object.entries(values).flatMap(([key, value]) => (value == null ? [] : [[key, value]]));
  return attributesJson(Attributes.from(Object.fromEntries(given)));
}

/** Returns a `ResourceLogs` that holds the run's scores as OpenTelemetry evaluation events. A skipped score is left out, unless it withdraws another. */
export function resultsOf(run: Run, now: number): object[] {
  const { row, scores } = run;
  const logRecords = scores
    .filter((score) => score.status !== 'skipped' || withdraws(run, score))
    .map((score) => ({
      eventName: 'gen_ai.evaluation.result',
      timeUnixNano: nanoseconds(score.timestamp === null ? now : Date.parse(score.timestamp)),
      observedTimeUnixNano: nanoseconds(now),
      severityNumber: score.status === 'error' ? SEVERITY.warn : SEVERITY.info,
      ...(/^[\da-f]{32}$/.test(score.trace_id ?? '') && {
        traceId: score.trace_id,
        spanId: score.span_id ?? row.span_id ?? undefined,
      }),
      attributes: attributesOf(score, withdraws(run, score)),
    }));
  if (logRecords.length === 0) return [];
  const resource = attributes({
    'service.name': row.service ?? 'evalcol',
    'deployment.environment.name': row.environment,
  });
  return [{ resource: { attributes: resource }, scopeLogs: [{ scope: { name: 'evalcol' }, logRecords }] }];
}

function attributesOf(score: Score, isWithdrawal: boolean): object[] {
  const { id, name, status, type, value, passed, comment, session_id, revision } = score;
  const verdict = passed === null ? undefined : passed ? 'pass' : 'fail';
  const isNumber = typeof value === 'number' || typeof value === 'boolean';
  return [
    ...attributes({
      'gen_ai.evaluation.name': name,
      'gen_ai.evaluation.score.label': type === 'categorical' ? value : verdict,
      'gen_ai.evaluation.explanation': comment,
      'gen_ai.conversation.id': session_id,
      'error.type': status === 'error' ? 'evaluation_error' : undefined,
      'evalcol.score.id': id,
      'evalcol.score.passed': passed,
      'evalcol.score.revision': revision,
      'evalcol.score.withdrawn': isWithdrawal || undefined,
      'evalcol.score.text': type === 'text' ? value : undefined,
    }),
    // The value is a double even when it is whole, because some backends keep a column for each type.
    ...(isNumber ? [{ key: 'gen_ai.evaluation.score.value', value: { doubleValue: Number(value) } }] : []),
  ];
}
