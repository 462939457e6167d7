import { formatDuration, formatSize } from '../component/settings.js';
import type { Content } from '../history/content.js';
import {
  type EvaluatorOutcome,
  latestEvaluatorNotes,
  type Note,
  type Summary,
  sessionNoteId,
} from '../history/notes.js';
import type { Query } from '../history/search.js';
import { configFor } from '../model/provenance.js';
import type { Inspector } from '../service/query/inspector.js';
import type { PartitionApi } from '../service/query/partition-api.js';
import type { EvaluatorReport, Explanation, TraceList } from './api.js';
import { FLAG_MEANINGS, whyClosed, whyOpen } from './wording.js';

const WORST_FIRST = ['dropped', 'rejected', 'waiting', 'unknown', 'delivered', 'nothing_to_send'];

export async function listTraces({ search, stats, evaluators }: Inspector, query: Query): Promise<TraceList> {
  const { found, cursor } = await search(query);
  const isConfigured = (name: string) => evaluators.some((each) => each.name === name);
  const traces = found.map(({ id, at, summary, verdicts }) => {
    const having = (wanted: EvaluatorOutcome) =>
      verdicts.flatMap(([name, outcome]) => (outcome === wanted ? name : []));
    const { name, service, session, input = null, latency, cost, error, flags } = summary;
    return {
      ...{ trace_id: id, finished_at: at, name, service, session_id: session, input },
      ...{ latency_ms: latency, cost_usd: cost, error, flags },
      passed: having('passed').length,
      failing: having('failed'),
      skipped: having('skipped').length,
      errors: having('error').length,
      pending: having('pending').filter(isConfigured).length,
    };
  });
  const services = new Set([...stats.services, ...traces.flatMap(({ service }) => service ?? [])]);
  return { traces, cursor, services: [...services].sort() };
}

/** Returns what happened to a trace, or a message that says why the trace is unknown. */
export async function explainTrace(inspector: Inspector, id: string, now: number): Promise<Explanation | string> {
  const { config } = inspector;
  const { open, isBeingScored, notes: own, content } = await inspector.at(id).trace(id);
  const alerts = [...new Map(own.flatMap((note) => note.alerts ?? []).map((alert) => [alert.id, alert])).values()];
  if (open || isBeingScored)
    return {
      ...{ trace_id: id, state: 'open', finished_at: null, notes: [], row: null, deliveries: [], alerts },
      why: open ? whyOpen(open, config.service.assembly) : 'It has closed, and is being scored.',
      first_seen_at: open ? now - open.age : null,
      span_count: open?.spanCount ?? 0,
      spans: open?.spans ?? [],
      ...{ sources: [], unread: [], suggested_config: null },
      evaluators: inspector.evaluators.map(({ name }) => ({
        name,
        outcome: 'pending',
        why: 'the trace is still open',
        scores: [],
      })),
    };
  const { at = 0, summary } = own.findLast((note) => note.summary) ?? {};
  if (!summary) return whyUnknown(inspector);
  const first = own.find((note) => note.summary) as Note & { summary: Summary };

  const sessionId = summary.session === null ? undefined : sessionNoteId(summary.session);
  // A session's verdict covers this trace only if it was made after the trace closed.
  const ofSession = sessionId ? await inspector.at(sessionId).notesOn(sessionId) : [];
  const isPending = (name: string) =>
    latestEvaluatorNotes(own).some((each) => each[0] === name && each[1] === 'pending');
  const sessionNotes = ofSession
    .filter((note) => note.at >= at)
    .map((note) => ({ ...note, verdicts: note.verdicts?.filter(([name]) => isPending(name)) }));
  const notes = [...own, ...sessionNotes];
  const evaluators = evaluatorReports(inspector, notes);
  const { sources = [], unread = [] } = content?.provenance ?? {};
  const ids = [id, id.replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-')];
  return {
    trace_id: id,
    state: 'finished',
    why: whyClosed(summary.ending),
    first_seen_at: first.at - first.summary.waited,
    finished_at: at,
    span_count: summary.spans,
    notes: notesFor(summary, own, content),
    row: content?.row ?? briefRow(id, summary),
    spans: content?.spans ?? [],
    sources,
    unread,
    suggested_config: configFor(unread),
    evaluators,
    deliveries: await deliveriesOf(
      [
        [inspector.at(id), own],
        [inspector.at(sessionId ?? id), sessionNotes],
      ],
      [...ids, ...evaluators.flatMap(({ scores }) => scores.map((score) => score.id))],
    ),
    alerts,
  };
}

/**
 * Asks each partition about its own receipts, because a receipt is valid only in the partition that issued it. When two
 * partitions have records for one exporter, the worse status is reported.
 */
async function deliveriesOf(sources: readonly [PartitionApi, readonly Note[]][], ids: readonly string[]) {
  const asked = [...new Set(sources.map(([partition]) => partition))].map((partition) => {
    const notes = sources.flatMap(([each, own]) => (each === partition ? own : []));
    return partition.track({ receipts: notes.flatMap(({ receipts = [] }) => receipts), ids });
  });
  const all = (await Promise.all(asked)).flat();
  const worstFirst = all.toSorted((a, b) => WORST_FIRST.indexOf(a.status) - WORST_FIRST.indexOf(b.status));
  return [...new Set(all.map(({ exporter }) => exporter))].flatMap(
    (exporter) => worstFirst.find((each) => each.exporter === exporter) ?? [],
  );
}

function evaluatorReports({ evaluators }: Inspector, notes: readonly Note[]): EvaluatorReport[] {
  const reports = latestEvaluatorNotes(notes).map(
    ([name, outcome, why, scores = []]): EvaluatorReport =>
      outcome === 'pending' && !evaluators.some((each) => each.name === name)
        ? { name, outcome: 'left_out', why: 'it was taken out of the config before it had scored the row', scores }
        : { name, outcome, why, scores },
  );
  const why = 'it was added to the config after the trace closed';
  const unreached = evaluators.filter(({ name }) => !reports.some((report) => report.name === name));
  return [...reports, ...unreached.map(({ name }) => ({ name, outcome: 'left_out' as const, why, scores: [] }))];
}

function briefRow(id: string, { name, service, session, latency, cost, error, flags }: Summary): Explanation['row'] {
  return { id, trace_id: id, name, service, session_id: session, latency_ms: latency, cost_usd: cost, error, flags };
}

function notesFor({ flags, revision }: Summary, notes: readonly Note[], content: Content | undefined): string[] {
  const ofLastRevision = notes.slice(notes.findLastIndex(({ summary }) => summary));
  const late = notes.reduce((sum, note) => sum + (note.late ?? 0), 0);
  return [
    ...flags.map((flag) => `Flagged ${flag}: ${FLAG_MEANINGS[flag]}.`),
    ...(revision ? [`This is revision ${revision}. Exporters were sent the scores that it changed.`] : []),
    ...new Set(ofLastRevision.flatMap(({ filters = [] }) => filters.map((why) => `In one pipeline or more, ${why}.`))),
    ...(late > 0 ? [`${late} span(s) or log record(s) came after it closed, and are not in the row.`] : []),
    ...(content?.isClipped ? ['Long texts are cut short here. Evaluators and exporters saw them in full.'] : []),
    ...(content
      ? []
      : ['Its text and spans were not kept: see content_per_second and max_size under service.history.']),
  ];
}

function whyUnknown({ config, stats }: Inspector): string {
  const { enabled, max_age, max_size } = config.service.history;
  if (!enabled) return 'This trace is not open, and finished ones are not kept (service.history.enabled).';
  const silence = stats.lastSpanAt === null ? ' No span at all has come since evalcol started.' : '';
  return `Nothing is known of this trace. Either none of its spans has arrived, or it has left the history, which holds ${formatDuration(max_age)} and ${formatSize(max_size)} (service.history).${silence}`;
}
