import { lazy, withLazyFields } from '../../lib/memo.js';
import { Attributes } from '../../model/attributes.js';
import type { Provenance } from '../../model/provenance.js';
import type { ChatMessage, Row, ToolCall } from '../../model/row.js';
import type { Alert, Score } from '../../model/score.js';
import type { Origin, Span } from '../../model/span.js';
import type { Masker } from './masker.js';

// Every field is listed, so a new one does not compile until it is handled here. Ids, times and counts are not masked.

export function maskRow(row: Row, masker: Masker): Row {
  const text = (value: string | null) => (value === null ? null : masker.text(value));
  const lazilyMasked = <Name extends keyof Row>(name: Name) => lazy(() => masker.value(row[name]));
  return withLazyFields(
    {
      id: row.id,
      trace_id: row.trace_id,
      span_id: row.span_id,
      name: text(row.name),
      kind: row.kind,
      session_id: row.session_id,
      user_id: text(row.user_id),
      service: text(row.service),
      environment: text(row.environment),
      case_id: text(row.case_id),
      start_time: row.start_time,
      latency_ms: row.latency_ms,
      error: row.error,
      errors: row.errors.map((each) => ({ ...each, name: masker.name(each.name), message: masker.text(each.message) })),
      input: text(row.input),
      output: text(row.output),
      models: row.models.map((model) => masker.name(model)),
      llm_calls: row.llm_calls,
      usage: row.usage,
      cost_usd: row.cost_usd,
      flags: row.flags,
      dimension: row.dimension,
    },
    {
      tool_calls: lazy(() => row.tool_calls.map((call) => maskToolCall(call, masker))),
      resumed_tool_calls: lazy(() => row.resumed_tool_calls.map((call) => maskToolCall(call, masker))),
      context: lazilyMasked('context'),
      expected: lazilyMasked('expected'),
      state_diff: lazilyMasked('state_diff'),
      inputs: lazilyMasked('inputs'),
      outputs: lazilyMasked('outputs'),
      messages: lazy(() => row.messages.map((message) => maskMessage(message, masker))),
      turn_start: () => row.turn_start,
      steps: lazilyMasked('steps'),
      attributes: lazilyMasked('attributes'),
      metadata: lazilyMasked('metadata'),
      tags: lazilyMasked('tags'),
      spans: lazy(() => row.spans.map((span) => maskSpan(span, masker))),
    },
  );
}

function maskToolCall({ id, name, arguments: given, result, error }: ToolCall, masker: Masker): ToolCall {
  return {
    id: masker.value(id),
    name: masker.name(name),
    arguments: masker.value(given),
    result: masker.value(result),
    error: masker.value(error),
  };
}

function maskMessage({ role, content, tool_calls, tool_call_id, is_error }: ChatMessage, masker: Masker): ChatMessage {
  return {
    role,
    content: masker.value(content),
    ...(tool_calls && {
      tool_calls: tool_calls.map(({ id, function: call }) => ({
        id: masker.value(id),
        type: 'function',
        function: { name: masker.name(call.name), arguments: masker.text(call.arguments) },
      })),
    }),
    ...(tool_call_id !== undefined && { tool_call_id: masker.value(tool_call_id) }),
    ...(is_error && { is_error }),
  };
}

/** Platforms group traces by these keys. Masking them would merge unrelated sessions and detach their scores. */
const SESSION_KEY =
  /^((langfuse\.)?session\.id|gen_ai\.conversation\.id|langsmith\.metadata\.(session|thread|conversation)_id)$/;

function maskAttributes(attributes: Attributes, masker: Masker): Attributes {
  return new Attributes(
    attributes.keys.map((key) => masker.name(key)),
    attributes.keys.map((key, index) =>
      SESSION_KEY.test(key) ? attributes.at(index) : masker.field(key, attributes.at(index)),
    ),
  );
}

/** Spans that share an origin also share its masked copy, so that it is masked and written only once per masker. */
const maskedOrigins = new WeakMap<Origin, Map<Masker, Origin>>();

function maskOrigin(origin: Origin, masker: Masker): Origin {
  const known = maskedOrigins.get(origin) ?? new Map<Masker, Origin>();
  const masked = known.get(masker) ?? {
    ...origin,
    resource: maskAttributes(origin.resource, masker),
    scopeAttributes: maskAttributes(origin.scopeAttributes, masker),
  };
  maskedOrigins.set(origin, known.set(masker, masked));
  return masked;
}

export function maskSpan(span: Span, masker: Masker): Span {
  const mask = (attributes: Attributes) => maskAttributes(attributes, masker);
  const { traceId, spanId, parentSpanId, kind, start, end, droppedAttributes, statusCode, flags } = span;
  return withLazyFields(
    { traceId, spanId, parentSpanId, kind, start, end, droppedAttributes, statusCode, flags },
    {
      name: () => masker.name(span.name),
      statusMessage: () => masker.text(span.statusMessage),
      attributes: lazy(() => mask(span.attributes)),
      events: lazy(() =>
        span.events.map(({ name, time, attributes }) => ({
          name: masker.name(name),
          time,
          attributes: mask(attributes),
        })),
      ),
      links: lazy(() => span.links.map((link) => ({ ...link, attributes: mask(link.attributes) }))),
      traceState: () => masker.text(span.traceState),
      origin: () => maskOrigin(span.origin, masker),
    },
  );
}

export function maskProvenance({ sources, unread }: Provenance, masker: Masker): Provenance {
  return {
    sources: sources.map(({ field, span_id, span_name, attributes, note }) => ({
      field,
      span_id,
      span_name: masker.name(span_name),
      attributes: attributes.map((key) => masker.name(key)),
      note: note && masker.name(note),
    })),
    unread: unread.map(({ field, key, span_id, span_name }) => ({
      field,
      key: masker.name(key),
      span_id,
      span_name: masker.name(span_name),
    })),
  };
}

export function maskScore(score: Score, masker: Masker): Score {
  const { name, evaluator, value, comment, metadata } = score;
  return {
    ...score,
    // A score name returned by the user's code may contain text from the row.
    name: evaluator === undefined ? name : masker.name(name),
    value: typeof value === 'string' ? masker.text(value) : value,
    comment: masker.value(comment),
    metadata: masker.value(metadata),
  };
}

const ALERT_IDENTITY = /^(id|name|kind|timestamp|(trace|span|session)_id)$/;

export function maskAlert(alert: Alert, masker: Masker): Alert {
  const isKept = (field: string) => ALERT_IDENTITY.test(field) || typeof alert[field] === 'number';
  return { ...alert, ...masker.value(Object.fromEntries(Object.entries(alert).filter(([field]) => !isKept(field)))) };
}
