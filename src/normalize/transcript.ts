import { toText } from '../lib/json.js';
import { groupBy } from '../lib/lists.js';
import type { ChatMessage, Row, ToolCall } from '../model/row.js';
import { assistantMessage, toChatMessage } from '../payloads/chat-message.js';
import { lastUserText } from '../payloads/conversation.js';
import { isEmpty } from '../payloads/message.js';
import type { Analysis } from './analysis.js';
import type { ModelCall } from './model-call.js';
import { enclosing } from './time-index.js';
import type { ToolUse } from './tool-calls.js';
import { type Branch, byTime, nearestAbove } from './tree.js';

export type Transcript = Pick<Row, 'messages' | 'turn_start'>;

/**
 * Builds the conversation, with each message once. The history comes from a prompt. This turn is rebuilt from its
 * calls, so that it agrees with the row's `tool_calls`. A sub-agent's exchanges with its own model are left out.
 */
export function transcribe({ branch, mainCalls, tools, input, output }: Analysis): Transcript {
  const toolUses = tools.uses;
  const thread = withoutSubAgents(branch, mainCalls, toolUses);
  const history = (thread.find(({ prompt }) => prompt.length > 0)?.prompt ?? []).filter((message) => !isEmpty(message));
  const messages = history.map(toChatMessage);

  // A prompt that ends with tool results continues a turn that an earlier trace began.
  const lastUser = history.findLastIndex(({ role }) => role === 'user');
  const isContinuation = history.slice(lastUser + 1).some(({ role }) => role === 'tool');
  const hasQuestion = lastUser >= 0 && (input === null || history[lastUser]?.text.includes(input.trim()));
  const start = hasQuestion && !isContinuation ? lastUser : messages.length;
  if (!hasQuestion && !isContinuation && input !== null) messages.push({ role: 'user', content: input });

  const insideTool = nearestAbove(branch, (each) => each !== branch.top && each.role === 'tool');
  const askedIn = groupBy(toolUses, ({ askedBy }) => askedBy);
  const steps = [
    ...thread.map((call, index) => ({
      time: call.start,
      messages: [...followUp(call, thread[index - 1]), ...stepsOfCall(call, askedIn.get(call) ?? [])],
    })),
    ...toolUses
      .filter(({ askedBy, ranIn }) => !askedBy && ranIn && !insideTool(ranIn))
      .map(({ time, call }) => ({ time, messages: step('', [call]) })),
  ].sort(byTime);
  for (const each of steps) for (const message of each.messages) messages.push(message);

  const last = messages.at(-1);
  const isAnswered = last?.role === 'assistant' && last.content?.trim() === output?.trim();
  if (output !== null && !isAnswered) messages.push({ role: 'assistant', content: output });
  return { messages, turn_start: start };
}

/** Some frameworks record a sub-agent as a sibling of the tool that runs it, so nesting is detected by time. */
function withoutSubAgents(branch: Branch, mainCalls: readonly ModelCall[], toolUses: readonly ToolUse[]) {
  const agentOf = nearestAbove(branch, ({ role }) => role === 'agent');
  const agents = new Set(mainCalls.map(({ outermost }) => agentOf(outermost)));
  if (agents.size < 2) return mainCalls;
  const tools = toolUses.flatMap(({ ranIn }) => ranIn ?? []);
  const isInTool = enclosing(
    tools.map((tool) => ({ start: tool.span.start, end: tool.span.end, group: agentOf(tool) })),
  );
  return mainCalls.filter(({ outermost }) => {
    const agent = agentOf(outermost);
    return !agent || !isInTool(agent.span, ({ group }) => !group || !agent.contains(group));
  });
}

/** Returns a further user message within one trace, found when a prompt extends the last one and ends with it. */
function followUp(call: ModelCall, previous: ModelCall | undefined): ChatMessage[] {
  const { prompt } = call;
  const last = prompt.at(-1);
  if (!previous?.prompt.length || last?.role !== 'user' || prompt.length <= previous.prompt.length) return [];
  const continues = lastUserText(prompt.slice(0, previous.prompt.length)) === lastUserText(previous.prompt);
  return continues && !isEmpty(last) ? [toChatMessage(last)] : [];
}

/** Hosted tools run in the middle of a reply, so they come before the text that ends it. */
function stepsOfCall(call: ModelCall, uses: readonly ToolUse[]): ChatMessage[] {
  const text = call.failed ? '' : call.text;
  const callsOf = (isHosted: boolean) => uses.flatMap((use) => (use.isHosted === isHosted ? [use.call] : []));
  const hosted = callsOf(true);
  if (hosted.length === 0) return step(text, callsOf(false));
  const last = call.completion.at(-1);
  const closing = last?.role === 'assistant' ? last.text : '';
  return [...step(text.slice(0, text.length - closing.length), hosted), ...step(closing, callsOf(false))];
}

function step(text: string, calls: readonly ToolCall[]): ChatMessage[] {
  if (text === '' && calls.length === 0) return [];
  const results = calls.filter(({ result, error }) => (result ?? error) !== null);
  return [
    assistantMessage(text, calls),
    ...results.map(
      ({ id, result, error }): ChatMessage => ({ role: 'tool', content: toText(result ?? error), tool_call_id: id }),
    ),
  ];
}
