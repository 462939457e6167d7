import { asFields, asText, isFields, structured } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import type { Attributes } from '../../model/attributes.js';
import { keyFinder } from '../../model/key-lists.js';
import {
  type BillingNotes,
  joinNotes,
  notesInCosts,
  notesInHiddenParams,
  notesInLangChainUsage,
  notesInProviderMetadata,
  notesInRequest,
  notesOnSources,
  positiveCost,
} from '../../payloads/billing-notes.js';
import { unwrap } from '../../payloads/envelope.js';
import { fromPython } from '../../payloads/python-literal.js';
import type { ModelCall } from '../model-call.js';
import type { Observation } from '../observation.js';

// These attributes are shared by many conventions, and mean the same in all of them, so they are read by key.

type Reader = (value: unknown, key: string) => BillingNotes | undefined;

const MAY_HOLD_NOTES =
  /cost|tier|priority|flex|speed|latency|traffic|inference_?geo|iterations|sources_?used|search_calls|cache_(hit|key)/i;

/** Parses JSON or a Python literal, unless it is plain from the text that it says nothing about the bill. */
function parsed(value: unknown): unknown {
  return typeof value === 'string' && !MAY_HOLD_NOTES.test(value) ? undefined : fromPython(structured(value));
}

/** Reads a total, or else adds up the parts. */
function totalOf(value: unknown): unknown {
  const parts = structured(value);
  if (!isFields(parts)) return parts;
  const amounts = Object.values(parts).filter((each) => typeof each === 'number');
  return parts.total ?? parts.total_cost ?? amounts.reduce((sum, each) => sum + each, 0);
}

const tier: Reader = (value) => ({ tier: asText(value) });
const speed: Reader = (value) => ({ speed: asText(value) });

export const USAGE_OBJECT =
  /^(langfuse\.observation\.usage_details|langsmith\.(metadata\.)?usage_metadata|metadata\.usage_object|mlflow\.chat\.tokenUsage)$/;
export const PARAMETERS =
  /^(llm\.invocation_parameters|langfuse\.observation\.model\.parameters|(langsmith\.metadata\.(ls_)?)?invocation_params|ai\.(request|settings)\.providerOptions)$/;

/** What the provider did. An application's own metadata is left out, since its customers may have tiers too. */
const OF_RESPONSE: readonly (readonly [RegExp, Reader])[] = [
  [/^(gen_ai|llm|openai|anthropic|ai)\.(\w+\.)?(response|usage)\.(service_tier|serviceTier|traffic_type)$/, tier],
  [/^((gen_ai|llm|anthropic)\.(\w+\.)?(response|usage)\.)?speed$/, speed],
  [USAGE_OBJECT, (value, key) => notesInLangChainUsage(parsed(value), key)],
  [/^(gen_ai|llm)\.(usage|token_count)\.(\w+\.)?(num_sources_used|(x|document)_search_calls)$/, notesOnSources],
  [/^ai\.response\.providerMetadata$/, (value, key) => notesInProviderMetadata(parsed(value), key)],
  [/^((litellm|metadata)\.)?hidden_params$/, (value, key) => notesInHiddenParams(parsed(value), key)],
  [
    /^(((litellm|llm|gen_ai)\.(response\.)?|langfuse\.observation\.metadata\.|langsmith\.metadata\.ls_)?cache_hit)$/,
    (value, key) => (/^true$/i.test(String(value)) ? { cachedBy: key } : undefined),
  ],
  // Langfuse's SDKs have no prices of their own, so the application took this figure from somewhere.
  [/^langfuse\.observation\.cost_details$/, (value, key) => notesInCosts(structured(value), key)],
  [
    /^(llm\.cost\.total|(gen_ai|llm)\.usage\.(total_)?cost(_usd)?|gen_ai\.cost\.total(_cost)?|litellm\.cost\.total|llm\.response\.cost|operation\.cost|mlflow\.llm\.cost|(total_)?cost_usd)$/,
    (value, key) => ({ estimate: positiveCost(totalOf(value), key) }),
  ],
];

/** Memoized, because an application sends the same parameters on every call. */
const notesInParameters = memoize((text) => notesInRequest(parsed(text)), 256);

/** What the application asked for. */
const OF_REQUEST: readonly (readonly [RegExp, Reader])[] = [
  [
    /^((gen_ai|llm|openai|anthropic|aws)\.(\w+\.){0,2}|ai\.(request|settings)\.(providerOptions\.\w+\.)?|langsmith\.metadata\.(ls_)?)?(service_tier|serviceTier)$/,
    tier,
  ],
  [/^(gen_ai|llm|anthropic)\.(\w+\.){0,2}speed$/, speed],
  [PARAMETERS, (value) => (typeof value === 'string' ? notesInParameters(value) : notesInRequest(value))],
];

function notesReader(readers: typeof OF_RESPONSE): (span: Observation) => BillingNotes | undefined {
  const readerOf = memoize((key) => readers.find(([pattern]) => pattern.test(key))?.[1]);
  const find = keyFinder(readerOf);
  const read = (attributes: Attributes) => {
    let notes: BillingNotes | undefined;
    for (const { index, meaning } of find(attributes.keys))
      notes = joinNotes(notes, meaning(attributes.at(index), attributes.keys[index] as string));
    return notes;
  };
  return ({ attributes, events }) => {
    let notes = read(attributes);
    for (const event of events) notes = joinNotes(notes, read(event.attributes));
    return notes;
  };
}

/** Reads what a span's attributes and events say about its bill. */
export const notesOnSpan = notesReader(OF_RESPONSE);
const askedOnSpan = notesReader(OF_REQUEST);
const parameterKeys = keyFinder((key) => PARAMETERS.test(key) || undefined);

const rawRequestOf = (span: Observation) => asFields(unwrap(span.fact('input')));

/** Matches every key that `notesInRequest` reads. */
const MAY_ASK_FOR_TIER = /_tier|Tier|speed|latency|traffic|inference_?[gG]eo/;

/** A raw request holds the whole prompt, so it is parsed only if it may name a tier. */
function askedInRawRequest(span: Observation): BillingNotes | undefined {
  const input = span.fact('input');
  return typeof input === 'string' && !MAY_ASK_FOR_TIER.test(input) ? undefined : notesInRequest(rawRequestOf(span));
}

/** Returns a span's parameters as it recorded them, and its raw request. Either may hold what the other leaves out. */
export function requestsOf(span: Observation): unknown[] {
  const { attributes } = span;
  return [...parameterKeys(attributes.keys).map(({ index }) => attributes.at(index)), rawRequestOf(span)];
}

/** Gathers the notes of all a call's spans. What the response says wins over what the request asked for. */
export function notesOnCall(call: ModelCall): BillingNotes | undefined {
  const stated = call.fact('serviceTier');
  let notes: BillingNotes | undefined = stated === undefined ? undefined : { tier: stated };
  for (const span of call.spans) notes = joinNotes(joinNotes(notes, span.response.billing), notesOnSpan(span));
  if (notes?.estimate && !notes.charge && isFromGateway(call)) notes = { ...notes, charge: notes.estimate };
  // Only Anthropic, whose standard tier has this name, may report a tier and leave out the speed that was asked for.
  if (notes?.tier !== undefined && (notes.tier !== 'standard' || notes.speed !== undefined)) return notes;
  for (const span of call.spans) notes = joinNotes(joinNotes(notes, askedOnSpan(span)), askedInRawRequest(span));
  return notes;
}

/** OpenRouter's responses hold its charge, so a cost on a span of its calls is a copy of that. */
function isFromGateway(call: ModelCall): boolean {
  const names = [call.fact('provider'), call.outermost.span.origin.scope];
  return names.some((name) => /openrouter/i.test(name ?? ''));
}
