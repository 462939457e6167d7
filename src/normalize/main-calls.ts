import { groupBy } from '../lib/lists.js';
import { lastUserText } from '../payloads/conversation.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import { type Branch, encloses, isInAuxiliary } from './tree.js';

const HAND_OFF_NAME = /(^|[^a-z])(transfer_?to|hand_?(off|over))/i;

/**
 * Returns the calls of the conversation with the user: those outside any tool, retriever or guardrail, and then those of
 * each agent that took over. If every call is inside such a span, returns them all.
 */
export function findMainCalls(branch: Branch, calls: readonly ModelCall[]): readonly ModelCall[] {
  const main = calls.filter(({ spans }) => !spans.some((span) => isInAuxiliary(branch, span)));
  if (main.length === 0 || main.length === calls.length) return calls;

  // Some frameworks run the agent that takes over inside the span of the hand-off tool.
  for (const [tool, inner] of groupBy(calls, ({ outermost }) => outermost.auxiliary)) {
    const caller = main.at(-1) as ModelCall;
    if (tool && isHandOff(caller, tool, inner[0] as ModelCall)) main.push(...inner);
  }
  return main;
}

/** A sub-agent that reports back to its caller gets a task of its own, whereas one that takes over gets the question. */
function isHandOff(caller: ModelCall, tool: Observation, first: ModelCall): boolean {
  const isLastStep = tool.auxiliary === caller.outermost.auxiliary && first.start > caller.start && caller.askedForTool;
  if (tool.role !== 'tool' || tool.failure !== undefined || !isLastStep) return false;
  const question = lastUserText(first.prompt);
  return (
    HAND_OFF_NAME.test(tool.fact('toolName') ?? tool.span.name) ||
    (first.outermost.callBoundary?.role === 'agent' &&
      question !== undefined &&
      question === lastUserText(caller.prompt))
  );
}

/** Returns the final call. It is not always the one that ends last, whose span may stay open around a sub-agent's. */
export function lastCall(main: readonly ModelCall[]): ModelCall | undefined {
  return main.reduce<ModelCall | undefined>(
    (latest, call) => (latest && latest.end > call.end && !latest.outermost.contains(call.outermost) ? latest : call),
    undefined,
  );
}

/** Returns the spans that may hold the question or answer, outermost first. They must enclose `call`, if given. */
export function wrappers(branch: Branch, call: ModelCall | undefined): Observation[] {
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
