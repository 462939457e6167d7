import { asFields, structured, toText } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import { lastUserText, readConversation } from '../payloads/conversation.js';
import { QUESTION_KEYS, unwrap } from '../payloads/envelope.js';
import { wrappers } from './main-calls.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { type FoundText, isSerialized, jsonUnlessEmpty, textLeaves } from './text-values.js';
import type { Branch } from './tree.js';

/** The most strings that are searched for in one prompt, since each search scans the whole prompt. */
const MAX_SEARCHES = 256;

/**
 * Finds the user's question. The outermost span around the model calls is the best source, since a prompt may wrap the
 * question. The first prompt is the fallback, and it also shows which part of a structured value is the question.
 */
export function findQuestion(
  branch: Branch,
  main: readonly ModelCall[],
  context: readonly string[],
): FoundText | undefined {
  const asking = lazy(() => main.find(({ prompt }) => lastUserText(prompt) !== undefined));
  const prompted = () => lastUserText(asking()?.prompt ?? []);
  for (const wrapper of wrappers(branch, main[0])) {
    const given = unwrap(wrapper.fact('input'));
    const text = given == null ? questionInMessages(wrapper, prompted, context) : questionIn(given, prompted, context);
    if (text) return { text, source: wrapper };
  }
  const [call, text] = [asking(), prompted()];
  return call && text ? (retrievalQuery(branch, text, context) ?? { text, source: call }) : undefined;
}

/** CrewAI writes a run's inputs, as JSON, in place of the user's message. The model gets only the question in them. */
function questionInMessages(wrapper: Observation, prompted: () => string | undefined, context: readonly string[]) {
  const text = lastUserText(wrapper.fact('prompt') ?? []);
  if (text === 'null') return undefined;
  const inputs = asFields(structured(text));
  return (inputs && prompted() !== text ? questionIn(inputs, prompted, context) : undefined) ?? text;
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
function retrievalQuery({ observations }: Branch, prompt: string, context: readonly string[]): FoundText | undefined {
  if (!context.slice(0, MAX_SEARCHES).some((document) => prompt.includes(document))) return undefined;
  const source = observations.find(({ role }) => role === 'retriever');
  const questions = textLeaves(unwrap(source?.fact('input'))).filter(
    ({ key }) => key === '' || QUESTION_KEYS.test(key),
  );
  const quoted = questions.slice(0, MAX_SEARCHES).find(({ text }) => prompt.includes(text));
  return source && quoted && { text: quoted.text, source };
}
