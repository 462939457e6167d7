import { lastUserText } from '../payloads/conversation.js';
import type { Message } from '../payloads/message.js';
import type { ToolRequest } from '../payloads/tool-call.js';
import type { ModelCall } from './model-call.js';

/** How many later prompts are searched for a tool's result. Calls by sub-agents may come in between. */
export const LOOK_AHEAD = 16;

export type ToolResultLookup = ReturnType<typeof toolResultLookup>;

/** Finds the tool requests of `calls[index]` and their results in a later prompt, which repeats them as history. */
export function toolResultLookup(calls: readonly ModelCall[], index: number) {
  const step = findStep(calls[index] as ModelCall, calls.slice(index + 1, index + 1 + LOOK_AHEAD));
  const results = step.flatMap(({ result }) => result ?? []);
  const resultsById = new Map(results.toReversed().map((result) => [result.id, result]));
  return {
    requests: step.flatMap(({ requests }) => requests),
    /** Matches by id, or else by `position`, the request's index among the requests of its model call. */
    resultOf({ id }: ToolRequest, position: number) {
      const inPlace = results[position];
      return (id === undefined ? undefined : resultsById.get(id)) ?? (id && inPlace?.id ? undefined : inPlace);
    },
  };
}

/** Returns the messages that a later prompt adds to this call's prompt: the model's reply and the tool results. */
function findStep(call: ModelCall, later: readonly ModelCall[]): readonly Message[] {
  if (later.length === 0) return [];
  const { prompt } = call;
  const ids = new Set(call.requests.map(({ id }) => id).filter(Boolean));
  const question = lastUserText(prompt);
  for (const { prompt: laterPrompt } of later) {
    const continues =
      laterPrompt.length > prompt.length && lastUserText(laterPrompt.slice(0, prompt.length)) === question;
    if (continues && prompt.length > 0) {
      const added = laterPrompt.slice(prompt.length);
      const stepEnd = added.findIndex(({ role }, index) => role !== 'tool' && added[index - 1]?.role === 'tool');
      return stepEnd < 0 ? added : added.slice(0, stepEnd);
    }
    // When the provider stores the history, the next prompt contains only the tool results.
    const results = laterPrompt.filter(({ result }) => ids.has(result?.id));
    if (results.length > 0) return results;
  }
  return [];
}
