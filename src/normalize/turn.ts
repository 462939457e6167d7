import { isDeepStrictEqual } from 'node:util';
import { asFields, type Fields, isCutJson, isFields, parseJson, structured, toText } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import { finalAnswer, lastUserText, readConversation, sinceLastUser } from '../payloads/conversation.js';
import { ANSWER_KEYS, QUESTION_KEYS, unwrap } from '../payloads/envelope.js';
import { isPythonAddress } from '../payloads/python-literal.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { type Branch, encloses, isInAuxiliary } from './tree.js';

// Finds the user's question and the agent's answer. The outermost span around the model calls is the best source, since
// a prompt may wrap the question and an application may rework the answer. The model calls are the fallback, and they
// also show which part of a structured value is the question or the answer.

/** The most strings that are searched for in one prompt, since each search scans the whole prompt. */
const MAX_SEARCHES = 256;

/** Returns the calls made outside any tool, retriever or guardrail, or all the calls if there are no such calls. */
export function findMainCalls(branch: Branch, calls: readonly ModelCall[]): readonly ModelCall[] {
  const main = calls.filter(({ spans }) => !spans.some((span) => isInAuxiliary(branch, span)));
  return main.length > 0 ? main : calls;
}

/** Returns the spans that may hold the question or answer, outermost first. They must enclose `call`, if given. */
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
  // Look for an argument that the prompt quotes. A single word, such as an id, is not a question.
  const phrases = leaves.map(({ text }) => text).filter((text) => /\s|\P{ASCII}/u.test(text));
  const longest = phrases.sort((a, b) => b.length - a.length).slice(0, MAX_SEARCHES);
  const isQuestion = (text: string) => prompt.includes(text) && !context.some((each) => text.includes(each));
  return lastUserText(nested) ?? longest.find(isQuestion);
}

/** If a prompt contains both a retriever's query and its documents, then that query is the user's question. */
function retrievalQuery({ observations }: Branch, prompt: string | undefined, context: readonly string[]) {
  if (prompt === undefined || !context.slice(0, MAX_SEARCHES).some((document) => prompt.includes(document)))
    return undefined;
  const query = unwrap(observations.find(({ role }) => role === 'retriever')?.fact('input'));
  const questions = textLeaves(query).filter(({ key }) => key === '' || QUESTION_KEYS.test(key));
  return questions.slice(0, MAX_SEARCHES).find(({ text }) => prompt.includes(text))?.text;
}

export function findOutput(branch: Branch, main: readonly ModelCall[]): string | undefined {
  // The call that ends last is not always the final one: its span may stay open around a sub-agent's calls.
  const last = main.reduce<ModelCall | undefined>(
    (latest, call) => (latest && latest.end > call.end && !latest.outermost.contains(call.outermost) ? latest : call),
    undefined,
  );
  const modelAnswer = last && !last.askedForTool ? finalAnswer(last.completion) : undefined;
  const candidates = wrappers(branch, last);
  // With no model call, the answer is taken from the outermost span, and among siblings from the latest.
  if (!last) candidates.sort((a, b) => (a.contains(b) ? -1 : b.contains(a) ? 1 : b.index - a.index));

  const answerOf = (wrapper: Observation | undefined) => {
    const returned = unwrap(wrapper?.fact('output'));
    return returned == null ? finalAnswer(wrapper?.fact('completion') ?? []) : answerIn(returned, modelAnswer);
  };

  for (const wrapper of candidates) {
    const text = answerOf(wrapper);
    // Text that came with a tool call is not an answer, even if the run stopped there and returned it.
    if (text && last?.askedForTool && text === last.text) return undefined;
    if (text) return last ? withoutPreamble(text, modelAnswer ?? answerOf(candidates.at(-1)), last) : text;
    if (wrapper.failure !== undefined) return undefined;
  }
  return branch.isComplete && branch.top.role !== 'llm' && branch.top.failure !== undefined ? undefined : modelAnswer;
}

/** A streamed run may return all the model's text from the turn, joined together. This keeps only the answer. */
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

/** Finds the answer in a message nested in a result, as in `{result: {response: message}}`. */
function nestedAnswer(result: unknown): string | undefined {
  const [, nested] = Object.entries(asFields(result) ?? {}).find(([key]) => ANSWER_KEYS.test(key)) ?? [];
  return nested === undefined ? undefined : (finalAnswer(readConversation(nested) ?? []) ?? nestedAnswer(nested));
}

/** Whether text is truncated JSON or a printed Python object, and so not what a person wrote or would read. */
function isSerialized(text: string): boolean {
  const isPythonRepr = /^(?:\{'|\[\{'|\[?[A-Z]\w+\(\w+=|\w+=['[])/.test(text.slice(0, 200));
  return isPythonRepr || isPythonAddress(text) || isCutJson(text);
}

function jsonUnlessEmpty(value: unknown): string | undefined {
  return Object.keys(value ?? {}).length > 0 ? toText(value) : undefined;
}

const LEAF_DEPTH = 3;

/** Returns the non-blank strings in a value, each with its key, shallowest first. */
function textLeaves(value: unknown): { key: string; text: string }[] {
  const leaves: { key: string; text: string }[] = [];
  let level: [string, unknown][] = [['', value]];
  for (let depth = 0; depth <= LEAF_DEPTH; depth++) {
    for (const [key, each] of level)
      if (typeof each === 'string' && each.trim() !== '') leaves.push({ key, text: each });
    // Named lists other than `args` are skipped, since their items are documents or messages, not arguments.
    level = level.flatMap(([key, each]): [string, unknown][] => {
      if (Array.isArray(each)) return key === '' || key === 'args' ? each.map((item) => ['', item]) : [];
      return isFields(each) ? Object.entries(each) : [];
    });
  }
  return leaves;
}

/** Returns the top span's input or output as an object. Any other value is wrapped as `{input}` or `{output}`. */
export function topValue(branch: Branch, side: 'input' | 'output', text: string | null): Fields | null {
  const source = branch.observations.find(
    (each) => each.fact(side) !== undefined && encloses(each.span, branch.top.span),
  );
  const value = unwrap(source?.fact(side)) ?? text;
  return value === null ? null : (asFields(value) ?? { [side]: value });
}
