import { asFields, asText, dig, type Fields, isFields } from '../lib/json.js';
import { type BillingNotes, joinNotes, notesInLangChainUsage, notesInResponse, notesInUsage } from './billing-notes.js';
import { parsePythonObject } from './python-literal.js';
import { type ReportedUsage, readUsage } from './usage.js';

/** The details of a call that are found in a provider's raw response. */
export interface ResponseFacts {
  readonly id?: string | undefined;
  readonly model?: string | undefined;
  readonly usage?: ReportedUsage | undefined;
  readonly billing?: BillingNotes | undefined;
}

const NOTHING: ResponseFacts = {};
/** A response has one of these keys. Without this check, a JSON answer with a `model` field would look like one. */
const RESPONSE_KEYS = ['choices', 'candidates', 'usage', 'usage_metadata', 'usageMetadata', 'stop_reason', 'object'];

export function readResponseFacts(response: unknown): ResponseFacts {
  if (!isFields(response)) return NOTHING;
  const kept = readResponseFacts(providerResponseIn(response));
  if (kept !== NOTHING) return kept;
  const generated = dig(response.generations, 0, 0, 'message') ?? (response.lc === undefined ? undefined : response);
  if (generated || response.response_metadata) return readLangChainFacts(generated ?? response, response);
  if (!RESPONSE_KEYS.some((key) => key in response)) return NOTHING;
  const counts = response.usage ?? response.usageMetadata ?? response.usage_metadata;
  const usage = readUsage(counts);
  // An answer may itself be JSON with a `usage` and a `cost`, so only what stands beside token counts is believed.
  const notesIn = counts === response.usage_metadata ? notesInLangChainUsage : notesInUsage;
  const billing = joinNotes(notesInResponse(response), usage && notesIn(counts, 'the response'));
  return {
    id: asText(response.id ?? response.responseId ?? response.response_id ?? awsRequestId(response)),
    model: asText(response.model ?? response.modelVersion ?? response.model_version),
    usage,
    billing,
  };
}

/** LlamaIndex, Genkit, smolagents and Haystack keep the provider's response inside their own, sometimes as printed. */
function providerResponseIn({ raw, custom, replies, meta, _meta }: Fields): unknown {
  const inner = raw ?? custom ?? dig(replies, 0) ?? meta ?? _meta;
  return parsePythonObject(inner) ?? inner;
}

function awsRequestId(response: unknown): unknown {
  return dig(response, '$metadata', 'requestId') ?? dig(response, 'ResponseMetadata', 'RequestId');
}

function readLangChainFacts(serialized: unknown, result: unknown): ResponseFacts {
  const message = asFields(dig(serialized, 'kwargs') ?? dig(serialized, 'data') ?? serialized) ?? {};
  const overall = asFields(dig(result, 'llm_output') ?? dig(result, 'llmOutput'));
  const metadata = { ...overall, ...asFields(message.additional_kwargs), ...asFields(message.response_metadata) };
  const id = asText(metadata.id ?? message.id);
  const [counts, own] = [metadata.usage ?? metadata.token_usage, asFields(message.usage_metadata)];
  // The provider's counts come first, because some LangChain versions leave the cache out of `usage_metadata`.
  const usage = readUsage(counts) ?? readUsage(own) ?? readUsage(metadata.tokenUsage);
  // LangChain JS marks an answer from its response cache by setting its own counts, but not the provider's, to zero.
  const isZeroed = usage !== undefined && own?.input_tokens === 0 && own.output_tokens === 0 && own.total_tokens === 0;
  const billing = [
    isZeroed ? { cachedBy: 'the response' } : undefined,
    notesInResponse(metadata),
    notesInUsage(counts, 'the response'),
    notesInLangChainUsage(own, 'the response'),
    notesInUsage(metadata, 'the response'),
  ].reduce(joinNotes);
  return {
    // When the provider returns no id, LangChain generates one, which is ignored.
    id: id && !/^(lc_)?run-/.test(id) ? id : undefined,
    model: asText(metadata.model_name ?? metadata.model),
    usage,
    billing,
  };
}
