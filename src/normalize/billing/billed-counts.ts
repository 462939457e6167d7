import { asFields, asList, dig, structured, toText } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import { keyFinder } from '../../model/key-lists.js';
import { type Extras, joinExtras, MEDIA_COUNTS, type Tokens } from '../../model/prices.js';
import { isPaidTool, MAY_HOLD_FEES, MAY_OFFER_PAID_TOOL, offersPaidTool, ToolFees } from '../../payloads/tool-fees.js';
import { emptyUsage, recordCount } from '../../payloads/usage.js';
import { attributeOrEvent } from '../conventions/gen-ai-events.js';
import type { ModelCall } from '../model-call.js';
import type { Observation } from '../observation.js';
import { replyBytes } from './cut-off.js';
import { PARAMETERS, requestsOf } from './span-notes.js';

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
  if (traits.hasMedia && !MEDIA_COUNTS.some((name) => tokens.extras?.[name]) && !isTextOnly(call, tokens, model))
    unsettled = 'the audio and image tokens';
  return { tokens, unsettled };
}

const traitsOf = memoize(
  (model) => ({
    /** These models bill reasoning as output but report it separately, so often only the total includes it. */
    hidesReasoning: /gemini-(2\.5|[3-9])|grok-/.test(model),
    alwaysSearches: /-search-(preview|api)|:online$/.test(model),
    takesAudio: /gemini/.test(model),
    /** These models exist for audio or images, which cost many times as much as their text. */
    hasMedia:
      /gpt-(4o-(mini-)?)?(audio|realtime)|nova-(2-)?sonic/.test(model) ||
      /^gemini.*-(live|native-audio|image)/.test(model.slice(model.indexOf('gemini'))),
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
  const toolsOf = (span: Observation) =>
    requestsOf(span)
      .map((request) => structured(request))
      .flatMap((request) => asList(dig(request, 'tools') ?? dig(request, 'config', 'tools')) ?? []);
  const isOwnTool = (tool: unknown) =>
    Object.entries(asFields(tool) ?? {}).some(([name, settings]) => settings && GEMINI_TOOL.test(name));
  if (isGemini && call.spans.some((span) => toolsOf(span).some(isOwnTool))) return tokens;
  return { ...tokens, output: (tokens.output ?? 0) + hidden, reasoning: hidden };
}

const PROMPT =
  /^(input\.value|llm\.input_messages\..+|ai\.prompt(\.messages)?|gen_ai\.(prompt(\.\d+\..+)?|input\.messages|system_instructions)|langfuse\.observation\.input|mlflow\.spanInputs)$/;
const TOOL_DEFINITIONS =
  /^(llm\.tools\.\d+\.tool\.json_schema|gen_ai\.(tool\.definitions|request\.tools)|(llm|ai\.prompt|mlflow\.chat)\.tools)$/;
const promptKeys = keyFinder((key) => PROMPT.test(key) || undefined);
const toolKeys = keyFinder((key) => TOOL_DEFINITIONS.test(key) || undefined);
const requestKeys = keyFinder(
  (key) => [PROMPT, TOOL_DEFINITIONS, PARAMETERS].some((keys) => keys.test(key)) || undefined,
);

/** Whether any value under the keys that `find` knows, on a call's spans or their events, passes a test. */
function hasValue({ spans }: ModelCall, find: typeof promptKeys, test: (value: unknown) => boolean): boolean {
  const isIn = ({ attributes }: Pick<Observation, 'attributes'>) =>
    find(attributes.keys).some(({ index }) => {
      const value = attributes.at(index);
      return Array.isArray(value) ? value.some(test) : test(value);
    });
  return spans.some((span) => isIn(span) || span.events.some(isIn));
}

const CACHE_MARKER = /["']cache(?:_control|Control|Point)["']: ?\{[^{}]{0,100}\}/g;

/** Reads the lifetime that the request gave its cache markers, unless the usage lists the writes by lifetime. */
function requestedLifetime(call: ModelCall): 'hour' | 'mixed' | undefined {
  if (call.spans.some((span) => span.fact('usage')?.cacheWriteMinutes || span.response.usage?.cacheWriteMinutes))
    return undefined;
  const hasMarker = (isHourly: boolean) =>
    hasValue(call, requestKeys, (value) =>
      (toText(value).match(CACHE_MARKER) ?? []).some((marker) => /1h/.test(marker) === isHourly),
    );
  if (!hasMarker(true)) return undefined;
  return hasMarker(false) ? 'mixed' : 'hour';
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
function mayHideFees(call: ModelCall): boolean {
  const { spans } = call;
  if (spans.some((span) => span.response.usage)) return false;
  const parsed = (value: unknown) =>
    typeof value === 'string' && !MAY_OFFER_PAID_TOOL.test(value) ? undefined : structured(value);
  const isOffered =
    spans.some((span) => requestsOf(span).some((request) => offersPaidTool(parsed(request)))) ||
    hasValue(call, toolKeys, (value) => [parsed(value)].flat().some(isPaidTool));
  return isOffered && !spans.some(hasProviderItems);
}

/** Whether the reply is recorded as the provider's own items, among which the calls of its tools would be. */
function hasProviderItems(span: Observation): boolean {
  return [span.fact('output')].flat().some((item) => dig(item, 'type') && /^(msg|fc)_/.test(toText(dig(item, 'id'))));
}

const AUDIO_PART =
  /^(audio|video)(\/[\w.+-]+)?$|data:(audio|video)\/|(mime_?type|media_?type|modality|type)["']?[:=] ?["'](input_)?(audio|video)["'/]/i;

/** Whether a prompt to Gemini, whose chat models all take sound, has audio or video that the counts do not set apart. */
export function hasUncountedAudio(call: ModelCall, { extras }: Tokens, model = ''): boolean {
  if (!traitsOf(model).takesAudio || (extras?.inputAudio ?? extras?.cachedAudio ?? extras?.inputVideo)) return false;
  return hasValue(call, promptKeys, (value) => AUDIO_PART.test(toText(value)));
}

const MODALITY = /audio|image|modality/i;

/** Whether a call with no audio or image tokens has none, as opposed to a producer that does not count them. */
function isTextOnly(call: ModelCall, tokens: Tokens, model: string): boolean {
  const { spans } = call;
  // A live model's audio is streamed, so its spans hold only transcripts.
  if (!/realtime|live|native-audio|sonic/.test(model) && showsOnlyText(call) && explainsOutput(call, tokens))
    return true;
  return spans.some((span) => {
    const { attributes } = span;
    const output = span.fact('output');
    const asked = requestsOf(span)
      .map((request) => structured(request))
      .map((request) => asList(dig(request, 'modalities') ?? dig(request, 'config', 'responseModalities')))
      .find(Boolean);
    const counts = [
      ...attributes.keys.flatMap((key, at) => (/usage|token_count/.test(key) ? [key, attributes.at(at)] : [])),
      ...['usage', 'usageMetadata', 'usage_metadata'].map((key) => dig(output, key)),
    ];
    return counts.some((each) => MODALITY.test(toText(each))) || (asked !== undefined && !MODALITY.test(toText(asked)));
  });
}

/** Text seldom has fewer bytes to a token than this, and an image takes several times the margin. */
const [BYTES_PER_TOKEN, MARGIN_TOKENS] = [2.5, 200];

/** Many producers drop a reply's audio and images and keep its text, which is then too short for the output count. */
function explainsOutput(call: ModelCall, { output = 0, reasoning }: Tokens): boolean {
  return output - reasoning <= replyBytes(call) / BYTES_PER_TOKEN + MARGIN_TOKENS;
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
