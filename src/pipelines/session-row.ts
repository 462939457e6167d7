import { isDeepStrictEqual } from 'node:util';
import { asList, type Fields, isFields, sameJson, structured } from '../lib/json.js';
import {
  ANSWER_GAPS,
  type ChatMessage,
  flagAmong,
  isFromDataset,
  makeRow,
  type Row,
  type ToolCall,
  type Usage,
} from '../model/row.js';
import { toolCallsIn } from '../payloads/chat-message.js';
import { loneArgument } from '../payloads/tool-call.js';

/** A turn's row, whose `messages` begin at `turn_start`. */
export interface TurnRow extends Row {
  /** The messages before `turn_start`, latest first. The join seldom needs more than one. */
  history(): Iterable<ChatMessage>;
}

/** Makes the row of a session from the rows of its turns. Turns with no time stay in the order given. */
export function joinTurns(id: string, unordered: readonly TurnRow[]): Row {
  const turns = unordered.every(({ start_time }) => start_time !== null) ? unordered.toSorted(byStart) : unordered;
  const first = <Value>(read: (turn: Row) => Value | null) => {
    const turn = turns.find((each) => read(each) !== null);
    return turn ? read(turn) : null;
  };
  const last = turns.at(-1) as Row;
  const { messages, tool_calls } = joinConversation(turns);
  // Only the last turn can leave the session interrupted: an earlier pause has been resumed.
  const flags = turns.flatMap((turn) => turn.flags.filter((flag) => flag !== 'interrupted' || turn === last));
  const cost = sum(turns.map(({ cost_usd }) => (cost_usd === null ? null : Math.round(cost_usd * 1e9))));
  const latency = sum(turns.map(({ latency_ms }) => (latency_ms === null ? null : Math.round(latency_ms * 1000))));
  if (cost !== null && turns.some((turn) => turn.cost_usd === null && isFromDataset(turn))) flags.push('missing_usage');

  return makeRow({
    id,
    kind: 'session',
    session_id: id,
    user_id: first((turn) => turn.user_id),
    service: first((turn) => turn.service),
    environment: first((turn) => turn.environment),
    case_id: first((turn) => turn.case_id),
    dimension: first((turn) => turn.dimension),
    start_time: first((turn) => turn.start_time),
    latency_ms: latency === null ? null : latency / 1000,
    error: turns.some(({ error }) => error),
    errors: turns.flatMap(({ errors }) => errors),
    input: first((turn) => turn.input),
    inputs: first((turn) => turn.inputs),
    output: last.output,
    outputs: last.outputs,
    messages,
    turn_start: turns[0]?.turn_start ?? 0,
    tool_calls,
    steps: turns.flatMap(({ steps }) => steps),
    context: [...new Set(turns.flatMap(({ context }) => context))],
    models: [...new Set(turns.flatMap(({ models }) => models))],
    llm_calls: sum(turns.map(({ llm_calls }) => llm_calls)) ?? 0,
    usage: joinUsage(turns.flatMap(({ usage }) => usage ?? [])),
    cost_usd: cost === null ? null : cost / 1e9,
    flags: [...new Set(flags)],
    attributes: mergeFirstWins(turns, ({ attributes }) => attributes),
    metadata: mergeFirstWins(turns, ({ metadata }) => metadata),
    tags: [...new Set(turns.flatMap(({ tags }) => tags))],
    expected: joinExpected(turns.map(({ expected }) => expected).filter((key) => key !== null)),
  });
}

function byStart(a: Row, b: Row): number {
  return Date.parse(a.start_time ?? '') - Date.parse(b.start_time ?? '');
}

function sum(amounts: readonly (number | null)[]): number | null {
  return amounts.reduce((total, amount) => (amount === null ? total : (total ?? 0) + amount), null);
}

function joinUsage(usages: readonly Usage[]): Usage | null {
  if (usages.length === 0) return null;
  const total = (count: keyof Usage) => sum(usages.map((usage) => usage[count]));
  return {
    input_tokens: total('input_tokens'),
    output_tokens: total('output_tokens'),
    cache_read_tokens: total('cache_read_tokens') ?? 0,
    cache_write_tokens: total('cache_write_tokens') ?? 0,
    reasoning_tokens: total('reasoning_tokens') ?? 0,
  };
}

function mergeFirstWins<Item>(items: readonly Item[], read: (item: Item) => Fields): Fields {
  const merged = new Map<string, unknown>();
  for (const item of items.toReversed()) for (const [key, value] of Object.entries(read(item))) merged.set(key, value);
  return Object.fromEntries(merged);
}

/** If every turn has the same answer key, it is the session's. Otherwise each is its turn's, and their lists are joined. */
function joinExpected(keys: readonly Fields[]): Fields | null {
  if (keys.every((key) => isDeepStrictEqual(key, keys[0]))) return keys[0] ?? null;
  const lists = ['messages', 'steps'].flatMap((name) => {
    const parts = keys.map((key) => asList(key[name])).filter((part) => part !== undefined);
    return parts.length > 0 ? [[name, parts.flat()]] : [];
  });
  return { ...mergeFirstWins(keys.toReversed(), (key) => key), ...Object.fromEntries(lists) };
}

/** Removes repeats. Each turn resends the history, and a tool call that paused for approval appears in two turns. */
function joinConversation(turns: readonly TurnRow[]): Pick<Row, 'messages' | 'tool_calls'> {
  const messages: ChatMessage[] = [];
  const calls: ToolCall[] = [];
  let unanswered: ToolCall[] = [];
  for (const row of turns) {
    // A shared field is parsed on each read, so these are read once.
    const { messages: own, tool_calls, resumed_tool_calls, turn_start, history, flags, output } = row;
    const turn = { messages: own, tool_calls, resumed_tool_calls, turn_start, history, flags, output };
    const answer = (asked: ToolCall, outcome: Partial<ToolCall>) => {
      calls[calls.lastIndexOf(asked)] = { ...asked, ...outcome };
      unanswered = unanswered.filter((call) => call !== asked);
    };
    const added =
      messages.length === 0 ? [...turn.history()].reverse().concat(turn.messages) : newMessages(messages, turn);
    for (const call of turn.resumed_tool_calls) {
      // The person may have edited the arguments, so the session has the ones that the tool ran with.
      const asked =
        calls.findLast((each) => isOpen(each) && isSameCall(each, call)) ??
        unanswered.find(({ name }) => name === call.name);
      if (asked)
        answer(asked, {
          ...call,
          id: asked.id,
          arguments: isFields(call.arguments) ? call.arguments : asked.arguments,
        });
      else calls.push(call);
    }
    const resumed: ToolCall[] = [];
    for (const call of newCalls(turn, added)) {
      const asked = unanswered.find((each) => isSameCall(each, call));
      if (!asked) calls.push(call);
      else {
        answer(asked, { result: call.result, error: call.error });
        resumed.push(call);
      }
    }
    for (const message of added) {
      const [request, ...others] = message.tool_calls ?? [];
      const repeats = others.length === 0 ? resumed.findIndex(({ name }) => name === request?.function.name) : -1;
      if (repeats >= 0) resumed.splice(repeats, 1);
      else messages.push(message);
      const asked = message.role === 'tool' && unanswered.find(({ id }) => id !== null && id === message.tool_call_id);
      if (asked) answer(asked, { result: structured(message.content) });
    }
    // A turn that ended with an answer has left nothing open, though its results may have gone unrecorded.
    const isPaused = turn.flags.includes('interrupted') || (turn.output === null && !flagAmong(turn, ANSWER_GAPS));
    unanswered = isPaused ? turn.tool_calls.filter((call) => isOpen(call) && calls.includes(call)) : [];
  }
  return { messages, tool_calls: calls };
}

const isOpen = ({ result, error }: ToolCall) => (result ?? error) === null;

function isSameCall(a: ToolCall, b: ToolCall): boolean {
  return a.id && b.id
    ? a.id === b.id
    : a.name === b.name && (isDeepStrictEqual(a.arguments, b.arguments) || sameJson(loneArgument(a), b.arguments));
}

/** Ids and the spelling of arguments differ between a model's output and the prompts that replay it. */
function isSameMessage(a: ChatMessage | undefined, b: ChatMessage | undefined): boolean {
  const names = (message: ChatMessage | undefined) =>
    message?.tool_calls?.map((call) => call.function.name).join() ?? '';
  const text = (message: ChatMessage | undefined) => message?.content?.trim() ?? '';
  return a?.role === b?.role && names(a) === names(b) && (names(a) !== '' || text(a) === text(b));
}

function newMessages(
  known: readonly ChatMessage[],
  { messages, turn_start, history }: Pick<TurnRow, 'messages' | 'turn_start' | 'history'>,
): readonly ChatMessage[] {
  if (turn_start > 0) {
    // The history may go on past what is known, with the result of a tool that ran between the traces.
    const beyond: ChatMessage[] = [];
    for (const message of history()) {
      if (isSameMessage(message, known.at(-1))) return beyond.reverse().concat(messages);
      beyond.push(message);
    }
    return messages;
  }
  // A dataset does not say where a turn begins.
  const replays =
    messages.length > known.length && known.every((message, index) => isSameMessage(message, messages[index]));
  if (replays) return messages.slice(known.length);
  return messages.filter((message) => message.role !== 'system' || !known.some((each) => isSameMessage(each, message)));
}

/** A dataset's row that repeats the history also repeats the history's tool calls, which are left out here. */
function newCalls(
  { tool_calls, messages, turn_start }: Pick<Row, 'tool_calls' | 'messages' | 'turn_start'>,
  added: readonly ChatMessage[],
): readonly ToolCall[] {
  const replayed = turn_start === 0 ? toolCallsIn(messages.slice(0, messages.length - added.length)) : [];
  const hasAll = replayed.length > 0 && tool_calls.length === toolCallsIn(messages).length;
  return hasAll ? tool_calls.slice(replayed.length) : tool_calls;
}
