import { isDeepStrictEqual } from 'node:util';
import { asFields, type Fields, isCutJson, isFields, parseJson, structured, toText } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import { finalAnswer, lastUserText, readConversation, sinceLastUser } from '../payloads/conversation.js';
import { ANSWER_KEYS, QUESTION_KEYS, unwrap } from '../payloads/envelope.js';
import { isPythonAddress } from '../payloads/python-literal.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { type Branch, encloses, isInAuxiliary } from './tree.js';

// What the user asked and what the agent answered. The outermost span around the model calls knows best, since a
// prompt may wrap the question and an application may rework the answer. The calls are the fallback, and the means of
// telling which part of a structured value is the question or the answer.

/** How many texts are looked for in a prompt, each of which takes a pass over it. */
const MAX_SEARCHES = 256;

/** Calls made for the turn itself, not by a tool, a retriever or a guardrail. */
export function findMainCalls(branch: Branch, calls: readonly ModelCall[]): readonly ModelCall[] {
  const main = calls.filter(({ spans }) => !spans.some((span) => isInAuxiliary(branch, span)));
  return main.length > 0 ? main : calls;
}

/** The spans that may speak for the turn, outermost first. With a call, only those that were open around it. */
function wrappers(branch: Branch, call: ModelCall | undefined): Observation[] {
  const { top } = branch;
  return branch.observations.filter((each) => {
    const isWrapper =
      each.role === 'agent' || each.role === 'chain' || each.role === 'llm' || (each === top && branch.isComplete);
    if (!isWrapper || isInAuxiliary(branch, each) || call?.spans.includes(each)) return false;
    if (!call) return true;
    return (
      call.spans.some((span) => each.contains(span)) ||
      (each.role !== 'llm' && each.span.end >= call.end && encloses(each.span, call))
    );
  });
}

export function findInput(branch: Branch, main: readonly ModelCall[], context: readonly string[]): string | undefined {
  const prompted = lazy(() => {
    const asking = main.find(({ prompt }) => lastUserText(prompt) !== undefined);
    return asking && lastUserText(asking.prompt);
  });
  for (const wrapper of wrappers(branch, main[0])) {
    const given = unwrap(wrapper.fact('input'));
    const text = given == null ? lastUserText(wrapper.fact('prompt') ?? []) : questionIn(given, prompted, context);
    if (text) return text;
  }
  return retrievalQuery(branch, prompted(), context) ?? prompted();
}

function questionIn(
  given: unknown,
  prompted: () => string | undefined,
  context: readonly string[],
): string | undefined {
  if (typeof given !== 'object') {
    const text = toText(given);
    return isSerialized(text) ? (prompted() ?? text) : text;
  }
  const conversation = readConversation(given);
  if (conversation) return lastUserText(conversation);

  const leaves = textLeaves(given);
  const prompt = prompted();
  if (leaves.some(({ text }) => text === prompt)) return prompt;
  const named = leaves.find(({ key }) => QUESTION_KEYS.test(key));
  if (named) return named.text;
  const nested = Object.values(given ?? {}).flatMap((each) => readConversation(each) ?? []);
  if (prompt === undefined)
    return lastUserText(nested) ?? (leaves.length === 1 ? leaves[0]?.text : jsonUnlessEmpty(given));
  // An argument that the prompt was built around. One word, such as an id, is not a question.
  const phrases = leaves.map(({ text }) => text).filter((text) => /\s|\P{ASCII}/u.test(text));
  const longest = phrases.sort((a, b) => b.length - a.length).slice(0, MAX_SEARCHES);
  const isQuestion = (text: string) => prompt.includes(text) && !context.some((each) => text.includes(each));
  return lastUserText(nested) ?? longest.find(isQuestion);
}

/** A prompt that holds both a retriever's query and its documents was built around that query. */
function retrievalQuery({ observations }: Branch, prompt: string | undefined, context: readonly string[]) {
  if (prompt === undefined || !context.slice(0, MAX_SEARCHES).some((document) => prompt.includes(document)))
    return undefined;
  const query = unwrap(observations.find(({ role }) => role === 'retriever')?.fact('input'));
  const questions = textLeaves(query).filter(({ key }) => key === '' || QUESTION_KEYS.test(key));
  return questions.slice(0, MAX_SEARCHES).find(({ text }) => prompt.includes(text))?.text;
}

export function findOutput(branch: Branch, main: readonly ModelCall[]): string | undefined {
  // A call's span may stay open around the sub-agent that it hands over to.
  const last = main.reduce<ModelCall | undefined>(
    (latest, call) => (latest && latest.end > call.end && !latest.outermost.contains(call.outermost) ? latest : call),
    undefined,
  );
  const modelAnswer = last && !last.askedForTool ? finalAnswer(last.completion) : undefined;
  const candidates = wrappers(branch, last);
  // With no model call to go by, the answer is in whichever step ended last.
  if (!last) candidates.sort((a, b) => (a.contains(b) ? -1 : b.contains(a) ? 1 : b.index - a.index));

  const answerOf = (wrapper: Observation | undefined) => {
    const returned = unwrap(wrapper?.fact('output'));
    return returned == null ? finalAnswer(wrapper?.fact('completion') ?? []) : answerIn(returned, modelAnswer);
  };

  for (const wrapper of candidates) {
    const text = answerOf(wrapper);
    // Text that came with a tool call is a preamble, even when a run that stopped there returns it.
    if (text && last?.askedForTool && text === last.text) return undefined;
    if (text) return last ? withoutPreamble(text, modelAnswer ?? answerOf(candidates.at(-1)), last) : text;
    if (wrapper.failure !== undefined) return undefined;
  }
  return branch.isComplete && branch.top.role !== 'llm' && branch.top.failure !== undefined ? undefined : modelAnswer;
}

/** A streamed run may return all that the model said in the turn, joined together. */
function withoutPreamble(text: string, answer: string | undefined, last: ModelCall): string {
  if (answer === undefined || text === answer || !text.endsWith(answer)) return text;
  const before = text.slice(0, -answer.length).replace(/\s/g, '');
  const turn = sinceLastUser(last.prompt);
  const spoken = turn.map((message) => (message.role === 'assistant' ? message.text : '')).join('');
  return before !== '' && spoken.replace(/\s/g, '').startsWith(before) ? answer : text;
}

function answerIn(returned: unknown, modelAnswer: string | undefined): string | undefined {
  if (typeof returned !== 'object') {
    const text = toText(returned);
    if (modelAnswer === undefined) return text;
    return isSerialized(text) || (text.startsWith('"') && parseJson(text) === modelAnswer) ? modelAnswer : text;
  }
  if (modelAnswer !== undefined && isDeepStrictEqual(structured(modelAnswer), returned)) return modelAnswer;
  const leaves = textLeaves(returned);
  const named = leaves.find(({ key }) => ANSWER_KEYS.test(key));
  const conversation = readConversation(returned);
  if (conversation) return finalAnswer(conversation) ?? (named?.text === modelAnswer ? modelAnswer : undefined);
  if (leaves.some(({ text }) => text === modelAnswer)) return modelAnswer;
  const known = named?.text ?? modelAnswer ?? nestedAnswer(returned);
  return known ?? (asFields(returned)?.__interrupt__ ? undefined : jsonUnlessEmpty(returned));
}

/** The answer in a message that a result holds, as in `{result: {response: message}}`. */
function nestedAnswer(result: unknown): string | undefined {
  const [, nested] = Object.entries(asFields(result) ?? {}).find(([key]) => ANSWER_KEYS.test(key)) ?? [];
  return nested === undefined ? undefined : (finalAnswer(readConversation(nested) ?? []) ?? nestedAnswer(nested));
}

/** Cut JSON, or an object printed by Python: a record of the text, not the text. */
function isSerialized(text: string): boolean {
  const isPythonRepr = /^(?:\{'|\[\{'|\[?[A-Z]\w+\(\w+=|\w+=['[])/.test(text.slice(0, 200));
  return isPythonRepr || isPythonAddress(text) || isCutJson(text);
}

function jsonUnlessEmpty(value: unknown): string | undefined {
  return Object.keys(value ?? {}).length > 0 ? toText(value) : undefined;
}

const LEAF_DEPTH = 3;

/** The text in a value with the key that holds it, shallowest first. */
function textLeaves(value: unknown): { key: string; text: string }[] {
  const leaves: { key: string; text: string }[] = [];
  let level: [string, unknown][] = [['', value]];
  for (let depth = 0; depth <= LEAF_DEPTH; depth++) {
    for (const [key, each] of level)
      if (typeof each === 'string' && each.trim() !== '') leaves.push({ key, text: each });
    // Inside a list, a key such as `content` belongs to one document or message among many.
    level = level.flatMap(([key, each]): [string, unknown][] => {
      if (Array.isArray(each)) return key === '' || key === 'args' ? each.map((item) => ['', item]) : [];
      return isFields(each) ? Object.entries(each) : [];
    });
  }
  return leaves;
}

/** What the top span was given or returned, as an object. Bare text goes under `input` or `output`. */
export function topValue(branch: Branch, side: 'input' | 'output', text: string | null): Fields | null {
  const source = branch.observations.find(
    (each) => each.fact(side) !== undefined && encloses(each.span, branch.top.span),
  );
  const value = unwrap(source?.fact(side)) ?? text;
  return value === null ? null : (asFields(value) ?? { [side]: value });
}
