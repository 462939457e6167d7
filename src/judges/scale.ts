import type { Judgement, Question, Scale } from '../component/judge.js';
import { asFields, asText, type Fields, isFields, parseJson } from '../lib/json.js';

const MAX_REASONING_CHARACTERS = 4000;

/** The schema is flat, closed and has no ranges, because some providers accept no more. Ranges are checked on reading. */
export function schemaOf({ scale, field }: Question): Fields & { readonly properties: Fields } {
  const type = { boolean: 'boolean', continuous: 'number', choices: 'number', categories: 'string' }[scale.kind];
  return {
    type: 'object',
    properties: { reasoning: { type: 'string' }, [field]: { type, ...('values' in scale && { enum: scale.values }) } },
    required: ['reasoning', field],
    additionalProperties: false,
  };
}

export function describeScale(scale: Scale): string {
  if ('values' in scale) return `one of ${scale.values.map((value) => JSON.stringify(value)).join(', ')}`;
  return scale.kind === 'boolean' ? 'true or false' : 'a number from 0 to 1';
}

export function isOnScale(scale: Scale, value: unknown): value is Judgement['value'] {
  if ('values' in scale) return scale.values.some((each) => each === value);
  return scale.kind === 'boolean' ? typeof value === 'boolean' : typeof value === 'number' && value >= 0 && value <= 1;
}

/** Throws unless the content holds a complete verdict whose value is on the scale. */
export function readJudgement(content: unknown, { scale, field }: Question): Judgement {
  const verdict = isFields(content) ? content : objectIn(asText(content) ?? '');
  if (!verdict)
    throw new Error(asText(content)?.trim() ? 'the reply is not a whole JSON object' : 'the reply is empty');
  const given = verdict[field];
  // Small models put numbers and booleans in quotes.
  const value = typeof given === 'string' && scale.kind !== 'categories' ? parseJson(given.toLowerCase()) : given;
  if (given == null) throw new Error(`the reply has no "${field}"`);
  if (!isOnScale(scale, value))
    throw new Error(
      `the reply's ${field}${typeof value === 'number' ? ` of ${value}` : ''} is not ${describeScale(scale)}`,
    );
  const reasoning = asText(verdict.reasoning ?? verdict.reason) ?? '';
  return {
    value,
    reasoning:
      reasoning.length > MAX_REASONING_CHARACTERS
        ? `${reasoning.slice(0, MAX_REASONING_CHARACTERS).replace(/\S{0,200}$/, '')}…`
        : reasoning,
  };
}

/**
 * Finds the verdict in a reply. A model without structured output may put its thoughts, some words or a code fence
 * first. A refusal may merely quote an object, so the object must end the reply, and must have `reasoning` if other
 * words come before it.
 */
function objectIn(reply: string): Fields | undefined {
  const whole = asFields(parseJson(reply));
  if (whole) return whole;
  const text = (reply.split('</think>').at(-1) ?? '').trim().replace(/^```\w*|```$/g, '');
  const start = text.indexOf('{');
  const found = asFields(parseJson(text.slice(start)));
  return text.slice(0, start).trim() === '' || asText(found?.reasoning) ? found : undefined;
}
