import { asFields, asList, asText, type Fields, isFields, structured, toText } from '../lib/json.js';
import { type ChatMessage, type Flag, makeRow, type Row, type ToolCall } from '../model/row.js';
import { assistantMessage, toolCallsIn } from '../payloads/chat-message.js';
import { finalAnswer, lastUserText, readConversation } from '../payloads/conversation.js';
import { ANSWER_KEYS, QUESTION_KEYS } from '../payloads/envelope.js';
import { readToolRequest } from '../payloads/tool-call.js';
import { messagesIn, readExpected } from './answer-key.js';
import { classifyFields } from './classify-fields.js';
import { pricingAttributes } from './cost.js';
import type { FieldOverrides } from './field-paths.js';
import type { RecordFields } from './fields.js';
import { readChatMessages, readSteps } from './messages.js';

/** The ways in which a cell says "no error". A spreadsheet saves FALSE in the user's language. */
const NO_ERROR = /^(false|falsch|faux|falso|onwaar|no|none|null|nan|n\/a|0(\.0)?|-|)$/i;

/** Converts a dataset record, in which every field is optional, to a row. Throws if the record is invalid. */
export function readRow(record: unknown, defaultId = '', overrides: FieldOverrides = {}): Row {
  if (!isFields(record)) throw new Error('expected a JSON object');
  const { fields, namedAs, keys, others } = classifyFields(record, overrides);
  const { agent_actions, latency_s, error, service_tier, usage, ...given } = fields;
  const { trace_id = null, dimension = null, turn_start = 0 } = given;
  // In a row that evalcol recorded, null means unknown, so a missing field is not derived from the others.
  const isRecorded = given.flags !== undefined && trace_id !== null;
  const listed = isRecorded ? given.messages : listedMessages(given);
  const turn = listed?.slice(turn_start) ?? [];
  const listedSteps = asList(asFields(given.outputs)?.steps);
  const steps = given.steps ?? (listedSteps?.every(Array.isArray) ? readSteps(listedSteps) : undefined);

  const side = (name: 'input' | 'output', value: unknown, inMessages: () => string | null | undefined) => {
    const object = asFields(given[`${name}s`]) ?? asFields(value);
    const whole = value ?? given[`${name}s`];
    if (isRecorded && value === undefined) return { text: null, object: object ?? null };
    // An object given as the output is a structured answer, so its text is the whole object.
    const isStructured = name === 'output' && value !== undefined && !readConversation(value);
    const text = whole === undefined ? inMessages() : isStructured ? toText(value) : textOf(name, whole);
    return { text: text ?? null, object: object ?? (text == null ? null : { [namedAs[name] ?? name]: whole ?? text }) };
  };
  const input = side('input', given.input, () => turn.findLast(({ role }) => role === 'user')?.content);
  // Assevra's scorers fall back on `expected` where a row has no output.
  const fallback = dimension !== null && !isFields(given.expected) ? given.expected : undefined;
  const output = side('output', given.output ?? fallback, () => finalAnswer(readConversation(turn) ?? []));
  const tool_calls = given.tool_calls?.map((call) => readCall(call, isRecorded)) ?? toolCallsIn(turn);
  const missing: Flag[] = [];
  if (!(given.tool_calls ?? listed ?? agent_actions) || tool_calls.some(({ name }) => name === ''))
    missing.push('missing_tool_calls');
  if (!steps) missing.push('missing_steps');

  const derived: Partial<Row> = {
    id: given.id ?? trace_id ?? defaultId,
    latency_ms: given.latency_ms ?? (latency_s === undefined ? null : Math.round(latency_s * 1e6) / 1000),
    error: typeof error === 'string' ? !NO_ERROR.test(error.trim()) : (error ?? false),
    input: input.text,
    inputs: input.object,
    output: output.text,
    outputs: output.object,
    messages: isRecorded
      ? (listed ?? [])
      : withCalls(listed ?? [...asMessages('user', input.text), ...asMessages('assistant', output.text)], tool_calls),
    steps: steps ?? [],
    tool_calls,
    resumed_tool_calls: given.resumed_tool_calls?.map((call) => readCall(call, isRecorded)) ?? [],
    usage: usageOf(fields),
    attributes: {
      ...(usage && pricingAttributes(service_tier ?? usage.serviceTier, usage.tokens, usage.charged)),
      ...given.attributes,
    },
    flags: [...new Set([...(given.flags ?? []), ...missing])],
    metadata: { ...others, ...(agent_actions && { agent_actions }), ...given.metadata },
    expected: readExpected(given.expected, keys),
  };
  // In V8, spreading `given` and then adding fields is several times slower than `Object.assign`.
  return Object.assign(makeRow(given as Partial<Row>), derived);
}

/** Finds the question or answer in a value: the last such message, a field named like one, or the only text. */
export function textOf(side: 'input' | 'output', value: unknown): string {
  if (typeof value !== 'object') return toText(value);
  const conversation = readConversation(value);
  const spoken = conversation && (side === 'input' ? lastUserText(conversation) : finalAnswer(conversation));
  const entries = Object.entries(asFields(value) ?? {});
  const [, named] = entries.find(([key]) => (side === 'input' ? QUESTION_KEYS : ANSWER_KEYS).test(key)) ?? [];
  return spoken ?? toText(named ?? (entries.length === 1 ? asText(entries[0]?.[1]) : undefined) ?? value);
}

/** AgentEvals' rows have the conversation as their outputs. */
function listedMessages({ messages, outputs }: RecordFields): ChatMessage[] | undefined {
  const returned = messagesIn(outputs);
  return returned && returned.length > (messages?.length ?? 0) ? readChatMessages(returned) : messages;
}

const NOT_ARGUMENTS = /^(function|tool|result|(tool_)?output|observation|error|metadata)$/;

function readCall(call: string | Fields, isRecorded: boolean): ToolCall {
  if (typeof call === 'string') return { id: null, name: call.trim(), arguments: null, result: null, error: null };
  const { id = null, name = '', arguments: given } = readToolRequest(call) ?? {};
  const { result = call.output ?? call.tool_output ?? call.observation ?? null, error = null } = call;
  const failure = error ? toText(error) : null;
  if (isRecorded) return { id, name, arguments: given ?? null, result, error: failure };
  // A call with no arguments has none only if it has no other object either, which could hold them under an unknown key.
  const hasOther = Object.entries(call).some(([key, value]) => !NOT_ARGUMENTS.test(key) && isFields(structured(value)));
  return {
    id,
    name: name.trim(),
    arguments: given ?? (hasOther ? null : {}),
    result: structured(result),
    error: failure,
  };
}

function asMessages(role: ChatMessage['role'], content: string | null): ChatMessage[] {
  return content === null ? [] : [{ role, content }];
}

/** If the messages show no tool calls, inserts each call and its result before the final answer. */
function withCalls(messages: ChatMessage[], calls: readonly ToolCall[]): ChatMessage[] {
  if (messages.some(({ tool_calls }) => tool_calls?.length)) return messages;
  const steps = calls.flatMap((call): ChatMessage[] => [
    assistantMessage('', [call]),
    { role: 'tool', content: toText(call.result ?? call.error ?? ''), tool_call_id: call.id },
  ]);
  const at = messages.at(-1)?.role === 'assistant' ? messages.length - 1 : messages.length;
  return [...messages.slice(0, at), ...steps, ...messages.slice(at)];
}

/** In Assevra's format, whose rows have a `dimension`, a missing token count means zero. */
function usageOf({ usage, dimension }: RecordFields): Row['usage'] {
  const counts = usage?.counts ?? null;
  if (!counts || dimension === undefined) return counts;
  return { ...counts, input_tokens: counts.input_tokens ?? 0, output_tokens: counts.output_tokens ?? 0 };
}
