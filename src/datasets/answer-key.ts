import { asFields, asList, type Fields, structured } from '../lib/json.js';
import type { Row } from '../model/row.js';
import { readConversation } from '../payloads/conversation.js';
import { ANSWER_KEYS } from '../payloads/envelope.js';
import { fieldName, KEY_FIELDS } from './names.js';

const KNOWN = new Set([
  'output',
  'outputs',
  'inputs',
  'messages',
  'steps',
  'state',
  'schema',
  'metadata',
  ...KEY_FIELDS.values(),
]);

/** Returns the chat messages in a function's result, which is either a list or `{messages}`. */
export function messagesIn(outputs: unknown): readonly unknown[] | undefined {
  const list = asList(asFields(outputs)?.messages ?? outputs);
  return list && readConversation(list) ? list : undefined;
}

/** Builds a row's `expected` from the record's own `expected` and the answer keys at its top level (`beside`). */
export function readExpected(given: unknown, beside: Fields = {}): Fields | null {
  const entries = Object.entries(asFields(structured(given)) ?? {}).map(([written, value]) => {
    const name = KEY_FIELDS.get(fieldName(written)) ?? fieldName(written);
    return [KNOWN.has(name) ? name : written, value] as const;
  });
  const own = Object.fromEntries(entries);
  const others = entries.filter(([name]) => !KNOWN.has(name));
  const isObject = asFields(given) !== undefined;
  // An object with the user's own field names is the expected answer itself, like a LangSmith example's outputs.
  const isAnswer =
    others.length > 0 && (others.length === entries.length || others.some(([name]) => ANSWER_KEYS.test(name)));
  const key: Record<string, unknown> =
    given === undefined || isObject || others.length < entries.length
      ? { ...(isAnswer && { outputs: Object.fromEntries(others) }), ...beside, ...own }
      : { ...beside, output: given };
  const [messages, steps] = [messagesIn(key.outputs), asList(asFields(key.outputs)?.steps)];
  const whole = { ...(messages && { messages }), ...(steps?.every(Array.isArray) && { steps }), ...key };
  return Object.keys(whole).length > 0 ? whole : null;
}

/** Makes an answer key of what the run did. Use this only for a run that is known to be correct. */
export function ownAnswerKey({ output, outputs, messages, turn_start, steps, flags }: Row): Fields {
  return {
    ...(output !== null && { output, outputs }),
    ...(messages.length > turn_start &&
      !flags.includes('missing_tool_calls') && { messages: messages.slice(turn_start) }),
    ...(steps.length > 0 && { steps }),
  };
}
