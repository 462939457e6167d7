import { asFields, parseJson, sameJson, structured, toText } from '../lib/json.js';
import { finalAnswer, readConversation, sinceLastUser } from '../payloads/conversation.js';
import { ANSWER_KEYS, unwrap } from '../payloads/envelope.js';
import { isPythonAddress } from '../payloads/python-literal.js';
import { withoutReasoning } from '../payloads/reasoning.js';
import type { Analysis } from './analysis.js';
import { lastCall, wrappers } from './main-calls.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { answerOfOutputTool } from './output-tools.js';
import { type FoundText, isSerialized, jsonUnlessEmpty, textLeaves } from './text-values.js';

/**
 * Finds the agent's answer. The outermost span around the last model call is the best source, since an application may
 * rework the reply. The reply is the fallback, and it also shows which part of a structured value is the answer.
 */
export function findAnswer({ branch, mainCalls, tools, isInterrupted }: Analysis): FoundText | undefined {
  const last = lastCall(mainCalls);
  const outputUse = tools.outputUses.findLast(
    ({ askedBy, time }) => askedBy === last || (!askedBy && last && time > last.start),
  );
  const stoppedAtTool = !outputUse && last?.askedForTool;
  const modelAnswer = outputUse
    ? answerOfOutputTool(outputUse)
    : last && !stoppedAtTool
      ? finalAnswer(last.completion)
      : undefined;
  const candidates = wrappers(branch, last);
  // With no model call, the answer is taken from the outermost span, and among siblings from the latest.
  if (!last) candidates.sort((a, b) => (a.contains(b) ? -1 : b.contains(a) ? 1 : b.index - a.index));

  const answerOf = (wrapper: Observation | undefined) => {
    const returned = unwrap(wrapper?.fact('output')) ?? finalAnswer(wrapper?.fact('completion') ?? []);
    return returned === undefined ? undefined : (answerIn(returned, modelAnswer) ?? (outputUse && modelAnswer));
  };

  for (const source of candidates) {
    const text = answerOf(source);
    // Text that came with a tool call is not an answer, even if the run stopped there and returned it.
    if (text && stoppedAtTool && text === last.text) return undefined;
    // A run that paused at a tool returns its state, which is no answer either.
    if (text && stoppedAtTool && isInterrupted && (isSerialized(text) || structured(text) !== text)) return undefined;
    if (text)
      return {
        text: last ? wholeAnswer(text, modelAnswer ?? answerOf(candidates.at(-1)), last, mainCalls) : text,
        source,
      };
    if (source.failure !== undefined) return undefined;
  }
  const hasFailed = branch.isComplete && branch.top.role !== 'llm' && branch.top.failure !== undefined;
  return last && modelAnswer !== undefined && !hasFailed ? { text: modelAnswer, source: last } : undefined;
}

/** A streamed run may return only the last chunk of the model's answer, or all the model's text from the turn. */
function wholeAnswer(text: string, answer: string | undefined, last: ModelCall, calls: readonly ModelCall[]): string {
  if (answer === undefined || text === answer) return text;
  if (answer.endsWith(text)) return startsMidSentence(answer.slice(0, -text.length), text) ? answer : text;
  if (!text.endsWith(answer)) return text;
  const before = text.slice(0, -answer.length).replace(/\s/g, '');
  const turn = sinceLastUser(last.prompt);
  const spoken = turn.map((message) => (message.role === 'assistant' ? message.text : '')).join('');
  // When the provider stores the history, the earlier text is in the replies and not in the last prompt.
  const versions = [spoken, calls.map((call) => call.text).join('')];
  return before !== '' && versions.some((each) => each.replace(/\s/g, '').startsWith(before)) ? answer : text;
}

/** An application that extracts the end of a reply cuts it after a label or a space, and never inside a word. */
function startsMidSentence(before: string, rest: string): boolean {
  return /[a-z\d,]/i.test(before.slice(-1)) && /^[a-z\d .,!?]/i.test(rest);
}

function answerIn(returned: unknown, modelAnswer: string | undefined): string | undefined {
  if (typeof returned !== 'object') {
    const text = withoutReasoning(toText(returned));
    if (modelAnswer === undefined) return isPythonAddress(text) ? undefined : text;
    return isSerialized(text) || (text.startsWith('"') && parseJson(text) === modelAnswer) ? modelAnswer : text;
  }
  if (modelAnswer !== undefined && sameJson(structured(modelAnswer), returned)) return modelAnswer;
  const leaves = textLeaves(returned);
  const named = leaves.find(({ key }) => ANSWER_KEYS.test(key));
  const conversation = readConversation(returned);
  if (conversation) return finalAnswer(conversation) ?? (named?.text === modelAnswer ? modelAnswer : undefined);
  if (leaves.some(({ text }) => text === modelAnswer)) return modelAnswer;
  const known = (named && withoutReasoning(named.text)) ?? modelAnswer ?? nestedAnswer(returned);
  return known ?? (asFields(returned)?.__interrupt__ ? undefined : jsonUnlessEmpty(returned));
}

/** Finds the answer in a message nested in a result, as in `{result: {response: message}}`. */
function nestedAnswer(result: unknown): string | undefined {
  const [, nested] = Object.entries(asFields(result) ?? {}).find(([key]) => ANSWER_KEYS.test(key)) ?? [];
  return nested === undefined ? undefined : (finalAnswer(readConversation(nested) ?? []) ?? nestedAnswer(nested));
}
