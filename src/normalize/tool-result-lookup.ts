import { lastUserText } from '../payloads/conversation.js';
import type { Message } from '../payloads/message.js';
import type { ToolResult } from '../payloads/parts.js';
import type { ToolRequest } from '../payloads/tool-call.js';
import type { ModelCall } from './model-call.js';

/** How many later prompts are searched for a tool's result. Calls by sub-agents may come in between. */
export const LOOK_AHEAD = 16;

/** Finds a model call's tool requests and their results in a later prompt, which repeats them as history. */
export class ToolResultLookup {
  readonly requests: readonly ToolRequest[];
  readonly #results: readonly ToolResult[];
  readonly #resultsById: ReadonlyMap<string | undefined, ToolResult>;

  /** Looks up the call at `calls[index]`. */
  constructor(calls: readonly ModelCall[], index: number) {
    const step = findStep(calls[index] as ModelCall, calls.slice(index + 1, index + 1 + LOOK_AHEAD));
    this.requests = step.flatMap(({ requests }) => requests);
    this.#results = step.flatMap(({ result }) => result ?? []);
    this.#resultsById = new Map(this.#results.toReversed().map((result) => [result.id, result]));
  }

  /** Matches by id, or else by `position`, the request's index among the requests of its model call. */
  resultOf({ id }: ToolRequest, position: number): ToolResult | undefined {
    const inPlace = this.#results[position];
    return (id === undefined ? undefined : this.#resultsById.get(id)) ?? (id && inPlace?.id ? undefined : inPlace);
  }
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
