import { asFields, asText, dig, isFields } from '../lib/json.js';
import { type ReportedUsage, readUsage } from './usage.js';

/** The details of a call that are found in a provider's raw response. */
export interface ResponseFacts {
  readonly id?: string | undefined;
  readonly model?: string | undefined;
  readonly serviceTier?: string | undefined;
  readonly usage?: ReportedUsage | undefined;
}

const NOTHING: ResponseFacts = {};
/** A response has one of these keys. Without this check, a JSON answer with a `model` field would look like one. */
const RESPONSE_KEYS = ['choices', 'candidates', 'usage', 'usage_metadata', 'usageMetadata', 'stop_reason', 'object'];

export function readResponseFacts(response: unknown): ResponseFacts {
  if (!isFields(response)) return NOTHING;
  // LlamaIndex and Genkit keep the provider's response inside their own.
  const kept = readResponseFacts(response.raw ?? response.custom);
  if (kept !== NOTHING) return kept;
  const generated = dig(response.generations, 0, 0, 'message') ?? (response.lc === undefined ? undefined : response);
  if (generated || response.response_metadata) return readLangChainFacts(generated ?? response, response);
  if (!RESPONSE_KEYS.some((key) => key in response)) return NOTHING;
  return {
    id: asText(response.id ?? response.responseId ?? response.response_id ?? awsRequestId(response)),
    model: asText(response.model ?? response.modelVersion ?? response.model_version),
    serviceTier: asText(response.service_tier ?? asFields(response.usage)?.service_tier),
    usage: readUsage(response.usage ?? response.usageMetadata ?? response.usage_metadata),
  };
}

function awsRequestId(response: unknown): unknown {
  return dig(response, '$metadata', 'requestId') ?? dig(response, 'ResponseMetadata', 'RequestId');
}

function readLangChainFacts(serialized: unknown, result: unknown): ResponseFacts {
  const message = asFields(dig(serialized, 'kwargs') ?? dig(serialized, 'data') ?? serialized) ?? {};
  const overall = asFields(dig(result, 'llm_output') ?? dig(result, 'llmOutput'));
  const metadata = { ...overall, ...asFields(message.additional_kwargs), ...asFields(message.response_metadata) };
  const id = asText(metadata.id ?? message.id);
  return {
    // When the provider returns no id, LangChain generates one, which is ignored.
    id: id && !/^(lc_)?run-/.test(id) ? id : undefined,
    model: asText(metadata.model_name ?? metadata.model),
    serviceTier: asText(metadata.service_tier),
    // The provider's counts come first, because some LangChain versions leave the cache out of `usage_metadata`.
    usage:
      readUsage(metadata.usage ?? metadata.token_usage) ??
      readUsage(message.usage_metadata) ??
      readUsage(metadata.tokenUsage),
  };
}
