import { asFields, asText, type Fields, isFields, sameJson, structured, toText } from '../lib/json.js';
import { finalAnswer } from '../payloads/conversation.js';
import { unwrap } from '../payloads/envelope.js';
import { fromPython } from '../payloads/python-literal.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import type { ToolUse } from './tool-calls.js';

// A framework gets a structured answer by offering the model an output tool, whose arguments are the answer. A call that
// is taken for one is hidden from every check of tool calls, so each rule here needs clear evidence.

/** These output tools run, and may have a span, like any other tool. */
const RUNS = /^(final_?answer|structured_?output|set_model_response)$/i;
/** These never run, so a tool of such a name that did is the application's own. */
const NEVER_RUNS = /^(final_?(result(_\w+)?|output)|json)$/i;
/** DSPy's output tool runs. Its name is too common to prove anything alone. */
const FINISHES = /^(submit|finish)$/;

/** Strands, LangChain and Pydantic AI reply to an output tool's call with a note of their own. */
const ACKNOWLEDGEMENT = /^.{0,200}structured (output|response)|^Final result processed/;

/** The keys under which a framework returns a structured answer beside other state. */
const STRUCTURED_KEY = /^(structured_?(response|output)|parsed|final_?output)$/i;

/** How many spans above a model call are searched for its arguments. The limit keeps the work linear. */
const MAX_ANCESTORS = 8;

const NONE: readonly ToolUse[] = [];

/** Returns the uses that are calls of an output tool, with any earlier attempts that failed validation. */
export function findOutputUses(uses: readonly ToolUse[], calls: readonly ModelCall[]): readonly ToolUse[] {
  const proven = uses.filter((use) => isOutputUse(use, calls));
  if (proven.length === 0) return NONE;
  const [isProven, names] = [new Set(proven), new Set(proven.map(({ call }) => call.name))];
  return uses.filter((use) => isProven.has(use) || (names.has(use.call.name) && !use.ranIn));
}

function isOutputUse({ call, askedBy, ranIn, isHosted }: ToolUse, calls: readonly ModelCall[]): boolean {
  if (isHosted) return false;
  // A code agent calls its output tool from code, so no model need have asked for it.
  if (RUNS.test(call.name)) return call.error === null;
  if (!askedBy) return false;
  if (askedBy.fact('outputTools')?.includes(call.name)) return true;
  if (call.error !== null) return false;

  const hasRun = (ranIn !== undefined || call.result !== null) && !ACKNOWLEDGEMENT.test(asText(call.result) ?? '');
  if (!hasRun && NEVER_RUNS.test(call.name)) return true;
  const finishes = FINISHES.test(call.name) && isLastOfItsAgent(askedBy, calls);
  if ((hasRun && !finishes) || !isFields(call.arguments) || sameJson(call.arguments, {})) return false;
  let above: Observation | undefined = askedBy.outermost.parent;
  for (let depth = 0; above && depth < MAX_ANCESTORS; depth++, above = above.parent) {
    if (above.role !== 'tool' && returns(above, call.arguments, finishes)) return true;
  }
  return false;
}

function isLastOfItsAgent(call: ModelCall, calls: readonly ModelCall[]): boolean {
  return calls.findLast(({ outermost }) => outermost.auxiliary === call.outermost.auxiliary) === call;
}

/** What each span returned, and the parts of it that may be a structured answer. Every tool call is compared with them. */
const outputs = new WeakMap<Observation, { readonly returned: unknown; readonly answers: readonly unknown[] }>();

function outputOf(span: Observation) {
  let output = outputs.get(span);
  if (!output) {
    const returned = fromPython(structured(unwrap(span.fact('output')) ?? finalAnswer(span.fact('completion') ?? [])));
    const named = Object.entries(asFields(returned) ?? {}).filter(([key]) => STRUCTURED_KEY.test(key));
    output = { returned, answers: named.map(([, each]) => each) };
    outputs.set(span, output);
  }
  return output;
}

/** Whether a span returned a tool's arguments. An agent may add the defaults of its output type, and DSPy its history. */
function returns(span: Observation, given: Fields, finishes: boolean): boolean {
  const { returned, answers } = outputOf(span);
  const entries = Object.entries(given);
  const holdsAll = (value: unknown) => entries.every(([key, each]) => sameJson(each, asFields(value)?.[key]));
  // `sameJson` lists the keys of its first argument, and a span's output can have very many.
  if (sameJson(given, returned) || ((finishes || span.role === 'agent') && holdsAll(returned))) return true;
  if (finishes) return entries.length === 1 && sameJson(entries[0]?.[1], returned);
  // Python's instrumentation may print the structured answer, and not write it as JSON.
  const isAnswer = (value: unknown) =>
    typeof value === 'string' ? entries.every(([key]) => value.includes(`${key}=`)) : holdsAll(value);
  return answers.some(isAnswer);
}

/** An answer that is not an object travels as the tool's only argument. */
export function answerOfOutputTool({ call }: ToolUse): string | undefined {
  const [only, ...others] = Object.entries(asFields(call.arguments) ?? {});
  const isWrapped = only && others.length === 0 && WRAPS_ANSWER.test(`${call.name} ${only[0]}`);
  return call.arguments === null ? undefined : toText(isWrapped ? only[1] : call.arguments);
}

/** Matches a tool's name and the name of its only argument. */
const WRAPS_ANSWER = /^(final_?(answer \w+|result response)|(submit|finish) answer)$/i;
