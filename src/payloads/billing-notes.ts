import { asFields, asList, asNumber, asText, dig, type Fields, isFields } from '../lib/json.js';

/** An amount that a producer reports, and where it does so. */
export interface ReportedCost {
  readonly nanodollars: number;
  readonly source: string;
}

/** The sum of an itemized cost that has no total, and no amount for the input or none for the output. */
export interface PartialCost extends ReportedCost {
  readonly omits: readonly ('input' | 'output')[];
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
  /** A charge that is whole only if the call has no tokens of the kinds that it omits. */
  readonly partialCharge?: PartialCost | undefined;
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
    partialCharge: first.partialCharge ?? second.partialCharge,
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

const SIDES = [
  ['input', /^(input|prompt)/i],
  ['output', /^(output|completion)/i],
] as const;

/** Reads a cost that an application gives as an amount, or as amounts by name. */
export function notesInCosts(costs: unknown, where: string): BillingNotes | undefined {
  if (!isFields(costs)) return { charge: positiveCost(costs, where) };
  const total = positiveCost(costs.total ?? costs.total_cost, where);
  if (total) return { charge: total };
  const items = Object.entries(costs).map(([name, amount]) => ({ name, dollars: asNumber(amount) ?? 0 }));
  const sum = positiveCost(
    items.reduce((all, { dollars }) => all + dollars, 0),
    where,
  );
  if (!sum) return undefined;
  const omits = SIDES.flatMap(([side, names]) =>
    items.some(({ name, dollars }) => dollars > 0 && names.test(name)) ? [] : [side],
  );
  return omits.length === 0 ? { charge: sum } : { partialCharge: { ...sum, omits } };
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
  const uncounted = uncountedIn(usage);
  const costs = costsIn(usage, where);
  return costs || uncounted ? { ...notes, ...costs, uncounted } : notes;
}

/**
 * Reads the usage of a LangChain message, or a copy of it. LangChain marks an answer from its response cache by adding
 * a `total_cost` of 0 to the old counts. Beside other costs or a provider's own counts, a 0 only shows a missing price.
 */
export function notesInLangChainUsage(usage: unknown, where: string): BillingNotes | undefined {
  const isCached =
    isFields(usage) &&
    usage.total_cost === 0 &&
    (usage.input_cost ?? usage.output_cost ?? usage.cost ?? usage.prompt_tokens) == null;
  return isCached ? { cachedBy: where } : notesInUsage(usage, where);
}

function uncountedIn(usage: Fields): string | undefined {
  // Anthropic leaves the tokens of compaction and of an advisor model out of its totals.
  if (asList(usage.iterations)?.some((each) => (dig(each, 'type') ?? 'message') !== 'message'))
    return 'the tokens of other iterations';
  const tools = asFields(usage.server_side_tool_usage_details);
  const searches =
    usage.num_sources_used || usage.numSourcesUsed || tools?.x_search_calls || tools?.document_search_calls;
  return notesOnSources(searches)?.uncounted;
}

/** xAI bills for each source of a live search, and for searches of X and of documents. No rate stands for those. */
export function notesOnSources(count: unknown): BillingNotes | undefined {
  return asNumber(count) ? { uncounted: "the fees for xAI's searches" } : undefined;
}

/** LangChain counts an OpenAI call's tokens under the name of its tier, and Langfuse flattens that. */
function tierInDetails(usage: Fields): BillingNotes | undefined {
  const details = asFields(usage.input_token_details);
  if ((details?.priority ?? usage.input_priority) !== undefined) return { tier: 'priority' };
  return (details?.flex ?? usage.input_flex) === undefined ? undefined : { tier: 'flex' };
}

const TICKS_PER_DOLLAR = 1e10;

function costsIn(usage: Fields, where: string): BillingNotes | undefined {
  const charge = chargeIn(usage, where);
  if (charge) return { charge };
  // LangSmith takes the application's figures.
  const { input_cost: input, output_cost: output } = usage;
  return (input ?? output) == null ? undefined : notesInCosts({ input, output }, where);
}

function chargeIn(usage: Fields, where: string): ReportedCost | undefined {
  const { cost, cost_in_usd_ticks: ticks } = usage;
  // Perplexity itemizes its cost, and xAI counts ticks.
  if (isFields(cost)) return positiveCost(cost.total_cost ?? cost.totalCost, where);
  if (ticks != null) return positiveCost(Number(ticks) / TICKS_PER_DOLLAR, where);
  if (cost == null) {
    const total = usage.total_cost ?? usage.estimated_cost;
    return total == null ? undefined : positiveCost(total, where);
  }
  const details = asFields(usage.cost_details ?? usage.costDetails);
  const upstream = asNumber(details?.upstream_inference_cost ?? details?.upstreamInferenceCost);
  // With the user's own provider key, OpenRouter's cost is only its fee. Where the key is not mentioned, the two differ.
  const isByok = usage.is_byok ?? usage.isByok;
  const hasOwnKey = isByok ?? (upstream !== undefined && Number(cost) < upstream / 2);
  // Proxies write 0 for a model that they cannot price. Only OpenRouter, on its own key, means that a call was free.
  if (!hasOwnKey) return isByok === false ? reportedCost(cost, where) : positiveCost(cost, where);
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
