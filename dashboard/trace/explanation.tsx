import type { ComponentChildren } from 'preact';
import type { DeliveryReport, EvaluatorReport, Explanation } from '../../src/admin/api.js';
import { stringifyJson } from '../../src/lib/exact-json.js';
import type { Score } from '../../src/model/score.js';
import { asText, clock, plural, words } from '../format.js';
import { Disclosure, ShowMoreList, TraceText } from '../parts/expandable.js';
import { Badge, Facts, Section, type Tone } from '../parts/layout.js';

type Outcome = EvaluatorReport['outcome'] | DeliveryReport['status'];

/** The keys are in display order, with the most urgent outcome first. */
const TONES: Readonly<Record<Outcome, Tone>> = {
  failed: 'bad',
  rejected: 'bad',
  dropped: 'bad',
  error: 'unsure',
  skipped: 'unsure',
  pending: 'accent',
  waiting: 'accent',
  passed: 'good',
  delivered: 'good',
  scored: 'neutral',
  left_out: 'neutral',
  nothing_to_send: 'neutral',
  unknown: 'neutral',
};
const urgency = (outcome: Outcome) => Object.keys(TONES).indexOf(outcome);

function Step({ name, outcome, children }: { name: string; outcome: Outcome; children: ComponentChildren }) {
  return (
    <li>
      <b>{name}</b>
      <Badge tone={TONES[outcome]}>{words(outcome)}</Badge>
      <div class="wide why">{children}</div>
    </li>
  );
}

function ScoreFacts({ score: { name, status, value, passed, span_id, comment, metadata } }: { score: Score }) {
  return (
    <Facts
      facts={[
        ['score', name],
        ['status', passed === null ? status : passed ? 'passed' : 'failed'],
        ['value', value !== null && <TraceText text={asText(value)} />],
        ['span', span_id],
        ['comment', comment && <TraceText text={comment} />],
        ['metadata', Object.keys(metadata).length > 0 && <TraceText text={asText(metadata)} isCode />],
      ]}
    />
  );
}

export function Scores({ evaluators }: Pick<Explanation, 'evaluators'>) {
  if (evaluators.length === 0) return null;
  return (
    <Section title="Evaluators">
      <ul class="card rows">
        {evaluators
          .toSorted((one, other) => urgency(one.outcome) - urgency(other.outcome))
          .map(({ name, outcome, why, scores }) => (
            <Step key={name} name={name} outcome={outcome}>
              {/* A pass takes one line, so that failures stand out. */}
              {outcome !== 'passed' && <TraceText text={why} />}
              {scores.length > 0 && (
                <Disclosure summary={outcome === 'passed' ? why : plural(scores.length, 'score')}>
                  <ShowMoreList items={scores} step={20}>
                    {(score) => <ScoreFacts key={score.id} score={score} />}
                  </ShowMoreList>
                </Disclosure>
              )}
            </Step>
          ))}
      </ul>
    </Section>
  );
}

export function Deliveries({ deliveries }: Pick<Explanation, 'deliveries'>) {
  if (deliveries.length === 0) return null;
  return (
    <Section title="Deliveries">
      <ul class="card rows">
        {deliveries.map(({ exporter, status, why }) => (
          <Step key={exporter} name={exporter} outcome={status}>
            <TraceText text={why} />
          </Step>
        ))}
      </ul>
    </Section>
  );
}

export function Alerts({ alerts }: Pick<Explanation, 'alerts'>) {
  if (alerts.length === 0) return null;
  return (
    <Section title="Alerts">
      <ul class="card rows">
        {alerts.map(({ id, name, kind, timestamp: _timestamp, trace_id: _traceId, ...fields }) => (
          <li key={id}>
            <b>{name}</b>
            <Badge tone="bad">{words(kind)}</Badge>
            <div class="wide">
              <Facts facts={Object.entries(fields).map(([key, value]) => [key, value !== null && asText(value)])} />
            </div>
          </li>
        ))}
      </ul>
    </Section>
  );
}

export function Assembly({ trace: { state, why, notes, finished_at, row } }: { trace: Explanation }) {
  // While the trace is open, its `why` is at the top of the page.
  const sentences = state === 'open' ? notes : [why, ...notes];
  if (sentences.length === 0) return null;
  return (
    <Section title="Assembly" aside={finished_at !== null && `finished ${clock(finished_at)}`}>
      <div class="card notes">
        {sentences.map((sentence) => (
          <p key={sentence} class="sentence">
            {sentence}
          </p>
        ))}
        {row && (
          <Disclosure summary="The row, as JSON">
            <TraceText text={stringifyJson(row, null, 2)} isCode />
          </Disclosure>
        )}
      </div>
    </Section>
  );
}
