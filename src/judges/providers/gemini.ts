import { stringifyJson } from '../../lib/exact-json.js';
import { asFields, asList, asText, dig } from '../../lib/json.js';
import { CUT_OFF, keyHeader, type Provider, REFUSED, urlUnder } from '../provider.js';
import { schemaOf } from '../scale.js';

export const gemini: Provider = {
  pricedAs: 'google',
  request(question, settings) {
    const { model, max_tokens, temperature, structured_output = 'schema' } = settings;
    // Gemini rejects `additionalProperties` and an `enum` of numbers, and by default sorts properties by name.
    const { additionalProperties: _, ...schema } = schemaOf(
      question.scale.kind === 'choices' ? { ...question, scale: { kind: 'continuous' } } : question,
    );
    const responseSchema = { ...schema, propertyOrdering: Object.keys(schema.properties) };
    const structure = structured_output === 'none' ? {} : { responseMimeType: 'application/json', responseSchema };
    const path = `/models/${encodeURIComponent(model.replace(/^models\//, ''))}:generateContent`;
    return {
      url: urlUnder(settings, 'https://generativelanguage.googleapis.com', '/v1beta', path),
      headers: keyHeader('x-goog-api-key', settings),
      body: stringifyJson({
        systemInstruction: { parts: [{ text: question.system }] },
        contents: [{ role: 'user', parts: [{ text: question.prompt }] }],
        generationConfig: { maxOutputTokens: max_tokens, temperature, ...structure },
      }),
    };
  },
  read({ candidates, promptFeedback, usageMetadata }) {
    const parts = asList(dig(candidates, 0, 'content', 'parts')) ?? [];
    const reason = asText(dig(promptFeedback, 'blockReason') ?? dig(candidates, 0, 'finishReason')) ?? 'STOP';
    const counts = asFields(usageMetadata);
    return {
      content: parts.flatMap((part) => (dig(part, 'thought') ? [] : (dig(part, 'text') ?? []))).join(''),
      stopped:
        reason === 'STOP' ? undefined : reason === 'MAX_TOKENS' ? CUT_OFF : `${REFUSED} (${reason.slice(0, 40)})`,
      // Gemini omits a count that is zero.
      usage: counts && { promptTokenCount: 0, candidatesTokenCount: 0, ...counts },
    };
  },
  isPermanent: ({ status, bytes }) => status === 429 && bytes.includes('PerDay'),
};
