import { asFields, asList, asNumber, asText, dig, type Fields, isFields } from '../lib/json.js';

/** An amount that a producer reports, and where it does so. */
export interface ReportedCost {
  readonly nanodollars: number;
  readonly source: string;
}

/** What a request or a response says about its bill, other than its counts. */
export interface BillingNotes {
  readonly tier?: string | undefined;
  /** Anthropic's `speed` or Bedrock's `latency`, which are set apart from the tier. */
  readonly speed?: string | undefined;
  /** Anthropic's `inference_geo`. */
  readonly region?: string | undefined;
  /** What was really charged, according to a gateway, the provider or the application. */
  readonly charge?: ReportedCost | undefined;
  /** What an SDK worked out from its own table of prices. */
  readonly estimate?: ReportedCost | undefined;
  /** Where the answer is marked as coming from a response cache. */
  readonly cachedBy?: string | undefined;
  /** Work that was billed, but that the token counts leave out. */
  readonly uncounted?: string | undefined;
}

/** Takes each note from `first`, or else from `second`. */
export function joinNotes(first: BillingNotes | undefined, second: BillingNotes | undefined): BillingNotes | undefined {
  if (!first || !second) return first ?? second;
  return {
    tier: first.tier ?? second.tier,
    speed: first.speed ?? second.speed,
    region: first.region ?? second.region,
    charge: first.charge ?? second.charge,
    estimate: first.estimate ?? second.estimate,
    cachedBy: first.cachedBy ?? second.cachedBy,
    uncounted: first.uncounted ?? second.uncounted,
  };
}

/** Returns the name of the tier whose rates apply. A faster mode and US-only inference are priced as tiers. */
export function tierOf(notes: BillingNotes | undefined): string | undefined {
  if (!notes) return undefined;
  const { tier, speed, region } = notes;
  if (speed === 'fast' || speed === 'optimized') return speed;
  return region === 'us' && (tier ?? 'standard') === 'standard' ? 'us_only' : tier;
}

/** Converts an amount in dollars, unless it is no amount that could have been charged. */
export function reportedCost(dollars: unknown, source: string): ReportedCost | undefined {
  const nanodollars = Math.round((asNumber(dollars) ?? Number.NaN) * 1e9);
  return Number.isSafeInteger(nanodollars) && nanodollars >= 0 ? { nanodollars, source } : undefined;
}

/** Like `reportedCost`, for a producer that writes 0 when it has no price for a model. */
export function positiveCost(dollars: unknown, source: string): ReportedCost | undefined {
  const cost = reportedCost(dollars, source);
  return cost?.nanodollars ? cost : undefined;
}

/** Reads the tier, speed and region, which have the same names in requests, responses and usage objects. */
export function notesOnTier(fields: Fields): BillingNotes | undefined {
  const named =
    fields.service_tier ??
    fields.serviceTier ??
    fields.trafficType ??
    fields.traffic_type ??
    fields.openai_service_tier;
  const tier = asText(isFields(named) ? named.type : named);
  const speed = asText(fields.speed ?? dig(fields.performanceConfig ?? fields.performance_config, 'latency'));
  const region = asText(fields.inference_geo ?? fields.inferenceGeo);
  return (tier ?? speed ?? region) === undefined ? undefined : { tier, speed, region };
}

const CACHE_HEADERS = ['helicone-cache', 'cf-aig-cache-status', 'x-portkey-cache-status'];

/** Reads the top level of a response, or LangChain's metadata of one. */
export function notesInResponse(response: Fields): BillingNotes | undefined {
  const { cache_hit, cached, _hidden_params: hidden, headers } = response;
  const isCached =
    cache_hit === true ||
    cached === true ||
    (isFields(headers) && CACHE_HEADERS.some((name) => /\bHIT$/i.test(asText(headers[name]) ?? '')));
  const notes = joinNotes(notesOnTier(response), notesInHiddenParams(hidden, 'the response'));
  return isCached ? { ...notes, cachedBy: 'the response' } : notes;
}

/** Reads LiteLLM's `hidden_params`. They name a cache key only when the answer came from the cache. */
export function notesInHiddenParams(hidden: unknown, where: string): BillingNotes | undefined {
  if (!isFields(hidden)) return undefined;
  if (hidden.cache_hit === true || (hidden.cache_hit !== false && asText(hidden.cache_key))) return { cachedBy: where };
  return {
    charge: positiveCost(dig(hidden, 'additional_headers', 'llm_provider-x-litellm-response-cost'), where),
    estimate: positiveCost(hidden.response_cost, where),
  };
}

/** Reads a usage object of any provider, gateway or framework. `where` names it for a person. */
export function notesInUsage(usage: unknown, where: string): BillingNotes | undefined {
  if (!isFields(usage)) return undefined;
  const notes = notesOnTier(usage) ?? tierInDetails(usage);
  // LangChain marks an answer from its response cache in this way, and leaves the old counts in place.
  if (usage.total_cost === 0) return { cachedBy: where };
  const charge = chargeIn(usage, where);
  // Anthropic leaves the tokens of compaction and of an advisor model out of its totals.
  const hasOtherWork = asList(usage.iterations)?.some((each) => (dig(each, 'type') ?? 'message') !== 'message');
  if (!charge && !hasOtherWork) return notes;
  return { ...notes, charge, uncounted: hasOtherWork ? 'the tokens of other iterations' : undefined };
}

/** LangChain counts an OpenAI call's tokens under the name of its tier, and Langfuse flattens that. */
function tierInDetails(usage: Fields): BillingNotes | undefined {
  const details = asFields(usage.input_token_details);
  if ((details?.priority ?? usage.input_priority) !== undefined) return { tier: 'priority' };
  return (details?.flex ?? usage.input_flex) === undefined ? undefined : { tier: 'flex' };
}

const TICKS_PER_DOLLAR = 1e10;

function chargeIn(usage: Fields, where: string): ReportedCost | undefined {
  const { cost, cost_in_usd_ticks: ticks } = usage;
  // Perplexity itemizes its cost, xAI counts ticks, and LangSmith takes the application's figures.
  if (isFields(cost)) return positiveCost(cost.total_cost ?? cost.totalCost, where);
  if (ticks != null) return positiveCost(Number(ticks) / TICKS_PER_DOLLAR, where);
  if (cost == null) {
    const { input_cost: input, output_cost: output } = usage;
    const sum = input == null || output == null ? undefined : Number(input) + Number(output);
    const total = usage.total_cost ?? usage.estimated_cost ?? sum;
    return total == null ? undefined : positiveCost(total, where);
  }
  const details = asFields(usage.cost_details ?? usage.costDetails);
  const upstream = asNumber(details?.upstream_inference_cost ?? details?.upstreamInferenceCost);
  // With the user's own provider key, OpenRouter's cost is only its fee. Where the key is not mentioned, the two differ.
  const hasOwnKey = usage.is_byok ?? usage.isByok ?? (upstream !== undefined && Number(cost) < upstream / 2);
  if (!hasOwnKey) return reportedCost(cost, where);
  return upstream ? reportedCost(Number(cost) + upstream, where) : undefined;
}

/** Reads the AI SDK's provider metadata, which has one object for each provider. */
export function notesInProviderMetadata(metadata: unknown, where: string): BillingNotes | undefined {
  let notes: BillingNotes | undefined;
  for (const [provider, own] of Object.entries(asFields(metadata) ?? {})) {
    if (!isFields(own)) continue;
    // With the user's own provider key, Vercel's gateway charges nothing, and gives the provider's price beside that.
    const found =
      provider === 'gateway'
        ? { charge: positiveCost(own.cost, where) ?? positiveCost(own.marketCost, where) }
        : notesInUsage(own, where);
    notes = joinNotes(notes, joinNotes(found, notesInUsage(own.usage ?? own.usageMetadata, where)));
  }
  return notes;
}

/** The keys under which SDKs nest a request's parameters. */
const PARAMETER_KEYS = [
  ...['extra_body', 'model_kwargs', 'kwargs', 'config', 'invocation_params', 'model_settings'],
  ...['additionalModelRequestFields', 'providerOptions', 'openai', 'azure', 'anthropic', 'google', 'bedrock'],
];

/** Reads the tier that a request, or the record of its parameters, asks for. */
export function notesInRequest(request: unknown, depth = 2): BillingNotes | undefined {
  if (!isFields(request)) return undefined;
  let notes = notesOnTier(request);
  if (depth > 0) for (const key of PARAMETER_KEYS) notes = joinNotes(notes, notesInRequest(request[key], depth - 1));
  return notes;
}
