import { asFields, asList, asNumber, asText, dig, type Fields, isFields } from '../../lib/json.js';
import { withFieldNames } from '../names.js';
import type { Format, FormatResult } from './format.js';
import { decoded, fieldsOf, observationSpan, traceAttributes } from './langfuse-observation.js';
import { isoTime, type PlainSpan, readTime, spansResult, syntheticId } from './plain-span.js';

const TYPE = /^(SPAN|GENERATION|EVENT|AGENT|TOOL|CHAIN|RETRIEVER|EVALUATOR|EMBEDDING|GUARDRAIL)$/;
const TRACE_KEYS = ['observations', 'htmlPath', 'html_path', 'bookmarked'];

function isObservation({ type, id, traceId, trace_id }: Fields): boolean {
  return TYPE.test(String(type)) && id != null && (type === 'GENERATION' || (traceId ?? trace_id) != null);
}

/** "Download JSON" puts the trace under a key, with its observations beside it. */
function traceIn(record: Fields): Fields | undefined {
  const trace = asFields(record.trace) ?? record;
  const isTrace = trace.id != null && 'timestamp' in trace;
  return isTrace && TRACE_KEYS.some((key) => key in trace || key in record) ? trace : undefined;
}

interface PendingTrace {
  readonly place: string;
  trace?: Fields;
  readonly spans: Map<unknown, PlainSpan>;
}

/** Traces and observations, from Langfuse's API, its tables' exports, its blob storage export or a trace's page. */
export const langfuse: Format = {
  names: ['langfuse'],
  matches: (record, isRequested) =>
    isObservation(record) || traceIn(record) !== undefined || (isRequested && 'id' in record && 'input' in record),
  createReader() {
    const traces = new Map<string, PendingTrace>();
    const pendingTrace = (id: unknown, place: string) => {
      const pending: PendingTrace = traces.get(String(id)) ?? { place, spans: new Map() };
      traces.set(String(id), pending);
      return pending;
    };
    const add = (record: Fields, place: string, traceId?: unknown) => {
      const observation = withFieldNames(record);
      const id = observation.trace_id ?? traceId ?? observation.id;
      pendingTrace(id, place).spans.set(observation.id, observationSpan(observation, id));
    };
    return {
      read(record, place) {
        const trace = isObservation(record) ? undefined : (traceIn(record) ?? record);
        if (!trace) add(record, place);
        else {
          pendingTrace(trace.id, place).trace = withFieldNames(trace);
          // The list beside the trace is read last and wins, because the list inside it lacks inputs and outputs.
          for (const holder of new Set([trace, record]))
            for (const each of asList(holder.observations) ?? []) if (isFields(each)) add(each, place, trace.id);
        }
        return [];
      },
      *finish() {
        for (const [id, { place, trace, spans }] of traces)
          yield { place, build: () => (spans.size > 0 ? spansResult(withRoot(id, trace, spans)) : rowOf(trace)) };
      },
    };
  },
};

/** A Langfuse trace can have its own input and output and many top observations. It then gets a synthetic root. */
function withRoot(traceId: string, trace: Fields | undefined, byId: PendingTrace['spans']): PlainSpan[] {
  const spans = [...byId.values()];
  const ids = new Set(spans.map(({ spanId }) => spanId));
  // Without the trace's record, a missing parent may mean a filtered export, so the gap stays for the row to flag.
  const tops = spans.filter(({ parentId }) => !parentId || (trace && !ids.has(parentId)));
  const [top] = tops;
  if (!top) return spans;
  const attributes = trace ? traceAttributes(trace) : {};
  const repeats = (side: string) =>
    [undefined, dig(top.attributes, `langfuse.observation.${side}`)].includes(attributes[`langfuse.trace.${side}`]);
  if (tops.length === 1 && repeats('input') && repeats('output')) {
    const root = { ...top, attributes: { ...attributes, ...asFields(top.attributes) } };
    return spans.map((span) => (span === top ? root : span));
  }

  const last = tops.reduce((latest, span) => (span.end > latest.end ? span : latest));
  const root: PlainSpan = {
    traceId,
    spanId: syntheticId(traceId, 16),
    parentId: undefined,
    name: trace?.name ?? top.name,
    start: tops.reduce((first, span) => (span.start < first.start ? span : first)).start,
    end: last.end,
    attributes,
    status: attributes['langfuse.trace.output'] === undefined || tops.length === 1 ? last.status : undefined,
    statusMessage: last.statusMessage,
    resource: top.resource,
  };
  const isTop = new Set(tops);
  return [root, ...spans.map((span) => (isTop.has(span) ? { ...span, parentId: root.spanId } : span))];
}

/** A trace without observations becomes a dataset row, because such a row can leave its calls unknown. */
function rowOf(trace: Fields = {}): FormatResult {
  const { id, name, user_id, session_id, environment, tags, timestamp } = trace;
  const [input, output] = [trace.input, trace.output].map((value) => decoded(value, true));
  return {
    source: { ...trace, input, output },
    row: {
      ...{ id, trace_id: id, name, environment, tags, input },
      [isFields(output) ? 'outputs' : 'output']: output,
      user_id: asText(user_id),
      session_id: asText(session_id),
      metadata: fieldsOf(trace.metadata),
      start_time: isoTime(readTime(timestamp)),
      // Langfuse writes 0 or -1 for an unknown value.
      latency_s: Math.max(asNumber(trace.latency) ?? 0, 0) || undefined,
      cost_usd: Math.max(asNumber(trace.total_cost) ?? 0, 0) || undefined,
    },
  };
}
