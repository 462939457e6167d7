import { asFields, asList, dig, structured, toText } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import { keyFinder } from '../../model/key-lists.js';
import { type Extras, joinExtras, MEDIA_COUNTS, type Tokens } from '../../model/prices.js';
import { MAY_HOLD_FEES, offersPaidTool, ToolFees } from '../../payloads/tool-fees.js';
import { emptyUsage, recordCount } from '../../payloads/usage.js';
import { attributeOrEvent } from '../conventions/gen-ai-events.js';
import type { ModelCall } from '../model-call.js';
import type { Observation } from '../observation.js';
import { requestOf } from './span-notes.js';

/** A chat call's counts, with what the rest of its record adds to them. */
export interface BilledCounts {
  readonly tokens: Tokens;
  /** What the call was billed by that its record does not settle. */
  readonly unsettled: string | undefined;
}

/** Completes a chat call's counts from its request and its reply. */
export function billedCounts(call: ModelCall, recorded: Tokens, model = ''): BilledCounts {
  let tokens = recorded;
  let unsettled: string | undefined;
  const traits = traitsOf(model);

  if (unexplainedTokens(tokens) > 0) {
    if (traits.hidesReasoning) tokens = withHiddenTokens(call, tokens, model);
    if (unexplainedTokens(tokens) > 0) unsettled = 'what the rest of the total was for';
  }
  if (tokens.cacheWrite > 0 && tokens.cacheWriteHour === 0) {
    const lifetime = requestedLifetime(call);
    if (lifetime === 'hour') tokens = { ...tokens, cacheWriteHour: tokens.cacheWrite };
    if (lifetime === 'mixed') unsettled = 'the lifetime of the cache writes';
  }
  const fees = toolFeesOf(call, model) ?? (traits.alwaysSearches ? { webSearches: 1 } : undefined);
  // The provider's own count of searches is better than ours, which may include searches that failed.
  if (fees) tokens = { ...tokens, extras: { ...fees, ...tokens.extras } };
  else if (tokens.extras?.webSearches === undefined && mayHideFees(call)) unsettled = "the provider's tool calls";
  if (traits.hasMedia && !MEDIA_COUNTS.some((name) => tokens.extras?.[name]) && !isTextOnly(call, model))
    unsettled = 'the audio and image tokens';
  return { tokens, unsettled };
}

const traitsOf = memoize(
  (model) => ({
    /** These models bill reasoning as output but report it separately, so often only the total includes it. */
    hidesReasoning: /gemini-(2\.5|[3-9])|grok-/.test(model),
    alwaysSearches: /-search-(preview|api)|:online$/.test(model),
    /** These models exist for audio or images, which cost many times as much as their text. */
    hasMedia: /gpt-(4o-(mini-)?)?(audio|realtime)|gemini.*-(live|native-audio|image)|nova-(2-)?sonic/.test(model),
  }),
  1000,
);

/** Returns how far the reported total exceeds input plus output, or at most 0 if one of them is unknown. */
function unexplainedTokens({ total = 0, input = total, output = total }: Tokens): number {
  return total - input - output;
}

const GEMINI_TOOL = /url_?context|google_?search|code_?execution|file_?search/i;

/** Gemini's total also holds what its own tools put in the prompt, which costs far less than reasoning. */
function withHiddenTokens(call: ModelCall, tokens: Tokens, model: string): Tokens {
  const hidden = unexplainedTokens(tokens);
  const isGemini = /gemini/.test(model);
  if (tokens.reasoning > 0) return isGemini ? { ...tokens, input: (tokens.input ?? 0) + hidden } : tokens;
  const toolsOf = (span: Observation) => {
    const request = structured(requestOf(span));
    return asList(dig(request, 'tools') ?? dig(request, 'config', 'tools')) ?? [];
  };
  const isOwnTool = (tool: unknown) =>
    Object.entries(asFields(tool) ?? {}).some(([name, settings]) => settings && GEMINI_TOOL.test(name));
  if (isGemini && call.spans.some((span) => toolsOf(span).some(isOwnTool))) return tokens;
  return { ...tokens, output: (tokens.output ?? 0) + hidden, reasoning: hidden };
}

const requestKeys = keyFinder(
  (key) =>
    /^(input\.value|llm\.invocation_parameters|ai\.prompt\.messages|gen_ai\.prompt|langfuse\.observation\.input|mlflow\.spanInputs)$/.test(
      key,
    ) || undefined,
);
const CACHE_MARKER = /["']cache(?:_control|Control|Point)["']: ?\{[^{}]{0,100}\}/g;

/** Reads the lifetime that the request gave its cache markers, unless the usage lists the writes by lifetime. */
function requestedLifetime({ spans }: ModelCall): 'hour' | 'mixed' | undefined {
  if (spans.some((span) => span.fact('usage')?.cacheWriteMinutes || span.response.usage?.cacheWriteMinutes))
    return undefined;
  const markers = spans.flatMap(({ attributes }) =>
    requestKeys(attributes.keys).flatMap(({ index }) => toText(attributes.at(index)).match(CACHE_MARKER) ?? []),
  );
  const hourly = markers.filter((marker) => /1h/.test(marker)).length;
  return hourly === 0 ? undefined : hourly === markers.length ? 'hour' : 'mixed';
}

const PROVIDER_METADATA = 'ai.response.providerMetadata';
const replyKeys = keyFinder(
  (key) =>
    /^(gen_ai\.(output\.messages|response\.tool_calls|completion\.\d+\.content)|ai\.response\.(toolCalls|providerMetadata))$/.test(
      key,
    ) || undefined,
);

function toolFeesOf(call: ModelCall, model: string): Extras | undefined {
  const fees = new ToolFees(model);
  let counted: Extras | undefined;
  const parsed = (value: unknown) =>
    typeof value === 'string' && !MAY_HOLD_FEES.test(value) ? undefined : structured(value);
  for (const span of call.spans) {
    const { attributes, events } = span;
    fees.read(span.fact('output'));
    for (const { index } of replyKeys(attributes.keys)) {
      const record = parsed(attributes.at(index));
      fees.read(record);
      if (record && attributes.keys[index] === PROVIDER_METADATA) counted = joinExtras(counted, perplexityFees(record));
    }
    if (events.length > 0 && !attributes.has('gen_ai.output.messages'))
      fees.read(parsed(attributeOrEvent(span, 'gen_ai.output.messages')));
  }
  fees.read(call.requests);
  return joinExtras(counted, fees.counts);
}

function perplexityFees(metadata: unknown): Extras | undefined {
  const usage = emptyUsage();
  recordCount(usage, '', dig(metadata, 'perplexity', 'usage'));
  return usage.extras;
}

/** A producer that keeps only the text of a reply, as many do for a stream, does not show the tools that ran. */
function mayHideFees({ spans }: ModelCall): boolean {
  if (spans.some((span) => span.response.usage)) return false;
  return spans.some((span) => {
    const request = requestOf(span);
    return (typeof request !== 'string' || MAY_HOLD_FEES.test(request)) && offersPaidTool(structured(request));
  });
}

const MODALITY = /audio|image|modality/i;

/** Whether a call with no audio or image tokens has none, as opposed to a producer that does not count them. */
function isTextOnly(call: ModelCall, model: string): boolean {
  const { spans } = call;
  // A live model's audio is streamed, so its spans hold only transcripts.
  if (!/realtime|live|native-audio|sonic/.test(model) && showsOnlyText(call)) return true;
  return spans.some((span) => {
    const { attributes } = span;
    const [request, output] = [structured(requestOf(span)), span.fact('output')];
    const asked = asList(dig(request, 'modalities') ?? dig(request, 'config', 'responseModalities'));
    const counts = [
      ...attributes.keys.flatMap((key, at) => (/usage|token_count/.test(key) ? [key, attributes.at(at)] : [])),
      ...['usage', 'usageMetadata', 'usage_metadata'].map((key) => dig(output, key)),
    ];
    return counts.some((each) => MODALITY.test(toText(each))) || (asked !== undefined && !MODALITY.test(toText(asked)));
  });
}

const MEDIA_PART = /inline_?data|input_audio|image_url|(audio|image)\/|"(audio|image|blob|file)"(?!: ?null)/i;

/** Whether the reply is recorded part by part, and neither it nor the prompt has any audio or image. */
function showsOnlyText({ spans, text, askedForTool }: ModelCall): boolean {
  const hasParts = (span: Observation) =>
    asFields(span.fact('output')) ?? span.attributes.get('gen_ai.output.messages');
  const hasMedia = ({ attributes }: Observation) =>
    attributes.keys.some((_, at) => MEDIA_PART.test(toText(attributes.at(at))));
  return (text !== '' || askedForTool) && spans.some(hasParts) && !spans.some(hasMedia);
}
