import { asFields, asList, type Fields, isFields, structured } from '../lib/json.js';
import { fromPython, isPythonAddress } from './python-literal.js';

/** The keys that applications commonly use for a question and for an answer. */
export const QUESTION_KEYS =
  /^(user_?)?(input|question|query|message|prompt|text|task|request|content)(_?(text|str))?$/i;
export const ANSWER_KEYS =
  /^(final_?)?(output|answer|response|result|reply|text|content|message|completion|generation|raw)(_?text)?$/i;

/** Keys that a framework adds beside a value, and that are not part of the value. */
const FRAMEWORK_KEYS = new Set(['tags', 'metadata', 'kwargs']);

/** Removes the wrapper, such as `{args, kwargs}`, that tracing decorators put around arguments or a result. */
export function unwrap(value: unknown): unknown {
  const fields = asFields(value);
  const held =
    fields?.args ?? fields?.input_str ?? fields?.inputs ?? fields?.outputs ?? fields?.output ?? fields?.kwargs;
  if (!fields || held === undefined || fields.lc !== undefined) return value;
  const keys = Object.keys(fields);

  const positional = asList(fields.args ?? []);
  const hasBoth = Array.isArray(fields.args) && isFields(fields.kwargs);
  if (positional && (hasBoth || keys.every((key) => key === 'args' || key === 'kwargs'))) {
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

/** Leaves out an argument that the framework passed and the model did not, such as a context object. */
function withoutInjected(given: Fields): Fields {
  if (!Object.values(given).some(isPythonAddress)) return given;
  return Object.fromEntries(Object.entries(given).filter(([, value]) => !isPythonAddress(value)));
}

/** Extracts a tool's arguments from the input that its span recorded. */
export function readToolArguments(input: unknown): unknown {
  const value = fromPython(structured(unwrap(input)));
  if (!isFields(value)) return value;
  if (value.type === 'tool_call' && value.args !== undefined) return value.args;
  // LangChain passes its callbacks the arguments as one string, which some tracers record under `input`.
  if (typeof value.input !== 'string' || Object.keys(value).length !== 1) return withoutInjected(value);
  return asFields(fromPython(structured(value.input))) ?? value;
}
