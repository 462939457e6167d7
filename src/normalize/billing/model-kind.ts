import { memoize } from '../../lib/memo.js';
import type { SpanRole } from '../../model/row.js';
import type { Observation } from '../observation.js';

/** What a model does, if it is not a chat model. */
export type ModelKind = 'embedding' | 'rerank' | 'image' | 'speech' | 'transcription' | 'other';

const KINDS: readonly (readonly [RegExp, ModelKind])[] = [
  [/rerank/, 'rerank'],
  [/embed(ding)?s?(?![a-z])|(^|\/)voyage-/, 'embedding'],
  [/dall-e|gpt-image|imagen-/, 'image'],
  [/(^|[-/])tts(-|$)|orpheus/, 'speech'],
  [/whisper|transcribe/, 'transcription'],
  [/mistral-ocr|(^|\/)(sora|veo)-\d/, 'other'],
];

export const kindOfModel = memoize((model) => KINDS.find(([pattern]) => pattern.test(model.toLowerCase()))?.[1], 1000);

export function namedModel(span: Observation): string | undefined {
  return span.fact('model') ?? span.fact('responseModel') ?? span.fact('requestModel');
}

/** Some producers label every model's span alike. An embedding or a reranking is still not a chat call. */
export function roleByModel(role: SpanRole, span: Observation): SpanRole {
  const kind = role === 'llm' ? kindOfModel(namedModel(span) ?? '') : undefined;
  if ((kind !== 'embedding' && kind !== 'rerank') || span.fact('usage')?.output) return role;
  return kind === 'embedding' ? 'embedding' : 'chain';
}
