import { asFields, asList, isFields, structured } from '../lib/json.js';
import { fromPython } from './python-literal.js';

/** The names under which a function takes a question, or returns an answer. */
export const QUESTION_KEYS =
  /^(user_?)?(input|question|query|message|prompt|text|task|request|content)(_?(text|str))?$/i;
export const ANSWER_KEYS =
  /^(final_?)?(output|answer|response|result|reply|text|content|message|completion|generation|raw)(_?text)?$/i;

/** Keys that a framework adds around a value, which say nothing of the value itself. */
const FRAMEWORK_KEYS = new Set(['tags', 'metadata', 'kwargs']);

/** Takes off what decorators and callbacks wrap around a function's arguments or result. */
export function unwrap(value: unknown): unknown {
  const fields = asFields(value);
  const held =
    fields?.args ?? fields?.input_str ?? fields?.inputs ?? fields?.outputs ?? fields?.output ?? fields?.kwargs;
  if (!fields || held === undefined || fields.lc !== undefined) return value;
  const keys = Object.keys(fields);

  const positional = asList(fields.args ?? []);
  if (positional && keys.every((key) => key === 'args' || key === 'kwargs')) {
    const named = asFields(fields.kwargs) ?? {};
    if (positional.length === 0) return named;
    return positional.length === 1 && Object.keys(named).length === 0
      ? structured(positional[0])
      : { ...named, args: positional };
  }
  if ('input_str' in fields) return fields.inputs ?? fields.input_str;
  const [only, ...others] = keys.filter((key) => !FRAMEWORK_KEYS.has(key));
  return others.length === 0 && /^(inputs|outputs?)$/.test(only ?? '') ? fields[only ?? ''] : value;
}

/** A tool's arguments, from whatever its span recorded as input. */
export function readToolArguments(input: unknown): unknown {
  const value = fromPython(structured(unwrap(input)));
  if (!isFields(value)) return value;
  if (value.type === 'tool_call' && value.args !== undefined) return value.args;
  // LangChain hands its callbacks the arguments as one string, which some tracers file under `input`.
  if (typeof value.input !== 'string' || Object.keys(value).length !== 1) return value;
  return asFields(fromPython(structured(value.input))) ?? value;
}
