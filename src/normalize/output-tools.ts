import { asFields, asText, type Fields, isFields, sameJson, structured, toText } from '../lib/json.js';
import { finalAnswer } from '../payloads/conversation.js';
import { unwrap } from '../payloads/envelope.js';
import { fromPython } from '../payloads/python-literal.js';
import type { Observation } from './observation.js';
import type { ToolUse } from './tool-calls.js';

// A framework gets a structured answer by offering the model an output tool. Nothing runs when the model calls it: its
// arguments are the answer.

/** The names that frameworks give their output tools, where the application does not choose one. */
const OUTPUT_TOOL_NAME = /^(final_?(result(_\w+)?|answer|output)|structured_?output|set_model_response|json)$/i;

/** DSPy runs and traces its output tool. An application's own tool may have such a name, so it proves nothing alone. */
const FINISH_TOOL_NAME = /^(submit|finish)$/;

/** Strands and LangChain reply to an output tool's call with a note of their own. */
const ACKNOWLEDGEMENT = /^.{0,200}structured (output|response)/;

/** The keys under which a framework returns a structured answer beside other state. */
const STRUCTURED_KEY = /^(structured_?(response|output)|parsed|object|(final_?)?(output|result))$/i;

/** How many spans above a model call are searched for its arguments. The limit keeps the work linear. */
const MAX_ANCESTORS = 8;

const NONE: readonly ToolUse[] = [];

/** Returns the uses that are calls of an output tool, with any earlier attempts that failed validation. */
export function findOutputUses(uses: readonly ToolUse[]): readonly ToolUse[] {
  const proven = uses.filter(isOutputUse);
  if (proven.length === 0) return NONE;
  const names = new Set(proven.map(({ call }) => call.name));
  return uses.filter((use) => names.has(use.call.name) && (!use.ranIn || isOutputUse(use)));
}

function isOutputUse({ call, askedBy, ranIn, isHosted }: ToolUse): boolean {
  // A code agent calls its output tool from code, so only the tool's span shows the call.
  if (!askedBy) return call.name === 'final_answer';
  if (isHosted) return false;
  if (OUTPUT_TOOL_NAME.test(call.name) || askedBy.fact('outputTools')?.includes(call.name)) return true;
  const mayRun = FINISH_TOOL_NAME.test(call.name) || ACKNOWLEDGEMENT.test(asText(call.result) ?? '');
  if ((ranIn || call.result !== null) && !mayRun) return false;
  if (!isFields(call.arguments) || sameJson(call.arguments, {})) return false;
  let above: Observation | undefined = askedBy.outermost.parent;
  for (let depth = 0; above && depth < MAX_ANCESTORS; depth++, above = above.parent) {
    if (above.role !== 'tool' && returns(above, call.name, call.arguments)) return true;
  }
  return false;
}

/** Whether a span returned a tool's arguments: whole, under a known key, or, for DSPy, as some of its fields. */
function returns(span: Observation, name: string, given: Fields): boolean {
  const said = () => finalAnswer(span.fact('completion') ?? []);
  const returned = fromPython(structured(unwrap(span.fact('output')) ?? said()));
  const fields = asFields(returned) ?? {};
  if (sameJson(returned, given)) return true;
  if (FINISH_TOOL_NAME.test(name)) {
    const values = Object.entries(given);
    return values.every(([key, value]) =>
      sameJson(value, values.length === 1 ? (fields[key] ?? returned) : fields[key]),
    );
  }
  return Object.entries(fields).some(([key, each]) => STRUCTURED_KEY.test(key) && sameJson(each, given));
}

/** An answer that is not an object travels as the tool's only argument. */
export function answerOfOutputTool({ call }: ToolUse): string | undefined {
  const [only, ...others] = Object.entries(asFields(call.arguments) ?? {});
  const isWrapped =
    only &&
    others.length === 0 &&
    /^(final_?(answer \w+|result response)|(submit|finish) answer)$/i.test(`${call.name} ${only[0]}`);
  return call.arguments === null ? undefined : toText(isWrapped ? only[1] : call.arguments);
}
