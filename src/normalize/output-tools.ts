import { asFields, isFields, sameJson, structured, toText } from '../lib/json.js';
import { unwrap } from '../payloads/envelope.js';
import { fromPython } from '../payloads/python-literal.js';
import type { Observation } from './observation.js';
import type { ToolUse } from './tool-calls.js';

// A framework gets a structured answer by offering the model an output tool. Nothing runs when the model calls it: its
// arguments are the answer.

/** The names that frameworks give their output tools, where the application does not choose one. */
const OUTPUT_TOOL_NAME = /^(final_?(result(_\w+)?|answer|output)|structured_?output|set_model_response|json)$/i;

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
  if (!askedBy || isHosted) return false;
  if (OUTPUT_TOOL_NAME.test(call.name) || askedBy.fact('outputTools')?.includes(call.name)) return true;
  if (ranIn || call.result !== null || !isFields(call.arguments) || sameJson(call.arguments, {})) return false;
  let above: Observation | undefined = askedBy.outermost.parent;
  for (let depth = 0; above && depth < MAX_ANCESTORS; depth++, above = above.parent) {
    if (above.role !== 'tool' && returns(above, call.arguments)) return true;
  }
  return false;
}

function returns(span: Observation, value: unknown): boolean {
  const returned = fromPython(structured(unwrap(span.fact('output'))));
  const fields = Object.entries(asFields(returned) ?? {});
  return sameJson(returned, value) || fields.some(([key, each]) => STRUCTURED_KEY.test(key) && sameJson(each, value));
}

/** An answer that is not an object travels as the tool's only argument. */
export function answerOfOutputTool({ call }: ToolUse): string | undefined {
  const [only, ...others] = Object.entries(asFields(call.arguments) ?? {});
  const isWrapped =
    only && others.length === 0 && /^final_?(answer \w+|result response)$/i.test(`${call.name} ${only[0]}`);
  return call.arguments === null ? undefined : toText(isWrapped ? only[1] : call.arguments);
}
