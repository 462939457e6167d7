import { stringifyJson } from '../../lib/exact-json.js';
import { asFields, asNumber, asText, dig, type Fields, parseJson, structured, toText } from '../../lib/json.js';
import { type PlainSpan, readTime, toNanoseconds } from './plain-span.js';

// Converts stored Langfuse records back into the attributes that its SDK sends, so both are normalized alike.

/** Exports hold JSON as text, and a download from a trace's page encodes that text a second time. */
export function decoded(value: unknown, parse = false): unknown {
  const inner = typeof value === 'string' && /^"|^null$/.test(value) ? parseJson(value) : undefined;
  if (inner !== undefined) return decoded(inner, parse);
  if (value == null || value === '') return undefined;
  return parse ? structured(value) : toText(structured(value));
}

export function fieldsOf(value: unknown): Fields {
  return asFields(decoded(value, true)) ?? {};
}

/** The observations API truncates each metadata value to this many characters. */
const CUT_LENGTH = 200;

/** For a span sent over OTLP, the metadata holds the original attributes, as objects or under dotted keys. */
function splitMetadata(given: unknown) {
  const groups: Record<string, Record<string, unknown>> = { attributes: {}, resourceAttributes: {}, scope: {} };
  const own: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(fieldsOf(given))) {
    const [, group = '', rest] = /^(attributes|resourceAttributes|scope)(?:\.(.+))?$/.exec(key) ?? [];
    if (group) Object.assign(groups[group] ?? {}, rest ? { [rest]: value } : fieldsOf(value));
    else own[key] = value;
  }
  const original = Object.entries(groups.attributes ?? {}).filter(
    ([key, value]) => !key.startsWith('langfuse.observation.') && toText(value).length !== CUT_LENGTH,
  );
  return {
    metadata: Object.keys(own).length > 0 ? stringifyJson(own) : undefined,
    original: Object.fromEntries(original),
    resource: groups.resourceAttributes,
    scope: groups.scope,
  };
}

function identityOf({ user_id, session_id, environment, tags }: Fields): Fields {
  return {
    'user.id': asText(user_id),
    'session.id': asText(session_id),
    'langfuse.environment': asText(environment),
    'langfuse.trace.tags': tags,
  };
}

const withValues = (fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null));

export function traceAttributes(trace: Fields): Fields {
  return withValues({
    ...identityOf(trace),
    'langfuse.trace.input': decoded(trace.input),
    'langfuse.trace.output': decoded(trace.output),
    'langfuse.trace.metadata': splitMetadata(trace.metadata).metadata,
  });
}

/** The keys of `observation` must be in snake case. */
export function observationSpan(observation: Fields, traceId: unknown): PlainSpan {
  const { type, level, latency, status_message } = observation;
  const { metadata, original, resource, scope } = splitMetadata(observation.metadata);
  // The instrumentation's original attributes take priority over the values that Langfuse derived from them.
  const hasOriginal = (pattern: RegExp) => Object.keys(original).some((key) => pattern.test(key));
  const hasRole = hasOriginal(/^(openinference\.span\.kind|gen_ai\.operation\.name|ai\.operationId)$/);
  const hasUsage = hasOriginal(/^(gen_ai\.usage\.(input|prompt)_tokens|llm\.token_count\.prompt)$/);
  const start = readTime(observation.start_time);
  const seconds = type === 'EVENT' ? 0 : asNumber(latency);
  return {
    traceId,
    spanId: observation.id,
    parentId: observation.is_root_observation === true ? undefined : asText(observation.parent_observation_id),
    name: observation.name,
    start,
    end: readTime(observation.end_time) || (seconds === undefined ? 0n : start + toNanoseconds(seconds, 10n ** 9n)),
    attributes: {
      ...original,
      ...withValues({
        ...identityOf(observation),
        'langfuse.observation.type': hasRole ? undefined : String(type).toLowerCase(),
        'langfuse.observation.input': decoded(observation.input),
        'langfuse.observation.output': decoded(observation.output),
        'langfuse.observation.metadata': metadata,
        'langfuse.observation.model.name': asText(observation.model ?? observation.provided_model_name),
        'langfuse.observation.usage_details': hasUsage ? undefined : usageOf(observation),
        'evalcol.cost_usd': costOf(observation),
      }),
    },
    status: level === 'ERROR' ? 'error' : undefined,
    statusMessage: status_message,
    resource,
    scope,
  };
}

function usageOf(observation: Fields): string | undefined {
  const { input_usage, output_usage, prompt_tokens, completion_tokens } = observation;
  const { unit = observation.unit, ...usage } = fieldsOf(observation.usage);
  // Langfuse can also count characters, seconds or images, which must not be read as tokens.
  if (unit != null && unit !== 'TOKENS') return undefined;
  const counts = [
    fieldsOf(observation.usage_details),
    usage,
    withValues({ input: input_usage ?? prompt_tokens, output: output_usage ?? completion_tokens }),
  ].find((each) => Object.keys(each).length > 0);
  return counts && stringifyJson(counts);
}

/** Langfuse writes 0 for a model that it has no price for. */
function costOf({ cost_details, calculated_total_cost, total_cost, usage }: Fields): number | undefined {
  return [fieldsOf(cost_details).total, calculated_total_cost, total_cost, dig(usage, 'totalCost')]
    .map(asNumber)
    .find((cost) => cost !== undefined && cost > 0);
}
