import { asFields, asList, asText, dig, type Fields, isFields } from '../../lib/json.js';
import { tierOf } from '../../payloads/billing-notes.js';
import { readRole } from '../../payloads/message.js';
import { readResponseFacts } from '../../payloads/response.js';
import { normalizeTokens } from '../../payloads/usage.js';
import { extrasAsUsage } from '../cost.js';
import { hasRunFields, withFieldNames } from '../names.js';
import type { Format } from './format.js';
import { isoTime, readTime } from './plain-span.js';

const INTERRUPT = '__interrupt__';
const STATE_KEYS = ['state', 'final_state', 'result', 'output'];

interface Snapshot {
  readonly place: string;
  readonly values: Fields;
  readonly next: readonly string[];
  readonly time: bigint;
  readonly step: number;
  /** Whether the graph received new input at this snapshot. */
  readonly isInput: boolean;
  readonly tasks: readonly unknown[];
}

const messagesOf = (state: unknown) => asList(dig(state, 'messages')) ?? [];
/** LangChain writes a message as its fields, as `{type, data}`, or as `{lc, id, kwargs}`. */
const bodyOf = (message: unknown) => asFields(dig(message, 'kwargs') ?? dig(message, 'data') ?? message) ?? {};
const roleOf = (message: unknown) =>
  readRole(dig(message, 'role')) ?? readRole(dig(message, 'type')) ?? readRole(asList(dig(message, 'id'))?.at(-1));
const isState = (value: unknown) =>
  messagesOf(value).some((message) => (bodyOf(message).response_metadata ?? bodyOf(message).usage_metadata) != null);
/** By default, `stream` yields updates: one node's change to the state, under the node's name. */
const isUpdate = (record: Fields) =>
  Object.keys(record).length === 1 &&
  !hasRunFields(record) &&
  isState(Object.values(record)[0]) &&
  !STATE_KEYS.some((key) => key in record);
const isSnapshot = (record: Fields) => isFields(record.values) && ('next' in record || 'thread_id' in record);

/** The state that `invoke` returns, or snapshots from `get_state` and `get_state_history`, one row per turn. */
export const langGraph: Format = {
  names: ['langgraph'],
  matches: (record, isRequested) =>
    isRequested ||
    isSnapshot(record) ||
    isState(record) ||
    isUpdate(record) ||
    STATE_KEYS.some((key) => messagesOf(record[key]).some((message) => roleOf(message) === 'assistant')),
  createReader() {
    const threads = new Map<string, { session: string | undefined; snapshots: Map<unknown, Snapshot> }>();
    return {
      read(record, place) {
        if (isUpdate(record))
          throw new Error(
            "a stream's update has no input, and names no run. Save the state: evalcol integrate langgraph",
          );
        if (!isSnapshot(record)) return [{ row: recordOfState(record) }];
        const { thread_id, checkpoint_id, checkpoint_ns } = {
          ...record,
          ...asFields(record.checkpoint),
          ...asFields(dig(record, 'config', 'configurable')),
        };
        if (checkpoint_ns) return [{ ignored: "snapshots of a subgraph, whose result is in its parent's" }];
        const session = thread_id == null ? undefined : String(thread_id);
        const thread = threads.get(session ?? place) ?? { session, snapshots: new Map() };
        threads.set(session ?? place, thread);
        thread.snapshots.set(checkpoint_id ?? place, readSnapshot(withFieldNames(record), place));
        return [];
      },
      *finish() {
        for (const { session, snapshots } of threads.values()) {
          const turns = turnsOf([...snapshots.values()]);
          for (const [index, turn] of turns.entries()) {
            const last = turn.at(-1) as Snapshot;
            const row = () => ({ ...recordOfTurn(turn, last, turns[index - 1]?.at(-1)), session_id: session });
            yield { place: last.place, build: () => ({ row: row(), source: last.values }) };
          }
        }
      },
    };
  },
};

function readSnapshot({ values, next, created_at, metadata, tasks }: Fields, place: string): Snapshot {
  return {
    place,
    values: asFields(values) ?? {},
    next: (asList(next) ?? []).map(String),
    time: readTime(created_at),
    step: Number(dig(metadata, 'step') ?? 0),
    isInput: dig(metadata, 'source') === 'input',
    tasks: asList(tasks) ?? [],
  };
}

/** A history lists the newest snapshot first. A turn ends when no node is left to run, or new input follows. */
function turnsOf(snapshots: Snapshot[]): Snapshot[][] {
  const turns: Snapshot[][] = [];
  for (const snapshot of snapshots.sort((a, b) => Number(a.time - b.time) || a.step - b.step)) {
    const open = turns.at(-1);
    if (open?.at(-1)?.next.length && !snapshot.isInput) open.push(snapshot);
    else turns.push([snapshot]);
  }
  return turns;
}

function recordOfTurn(turn: readonly Snapshot[], last: Snapshot, before: Snapshot | undefined): Fields {
  const [first = last, given] = turn;
  const messages = messagesOf(last.values);
  // A graph may trim its history, so message ids decide which messages are new whenever they are present.
  const earlier = messagesOf(first.isInput ? first.values : before?.values).map((message) => bodyOf(message).id);
  const turn_start = earlier.every(asText)
    ? messages.findLastIndex((message) => earlier.includes(bodyOf(message).id)) + 1
    : earlier.length;
  const error = last.tasks.some((task) => dig(task, 'error'));
  const isPaused = last.next.length > 0 && !error;
  const steps = first.isInput ? stepsOf(turn, isPaused) : undefined;
  // An interrupted turn gets no latency, because that would include the time that a person took to answer.
  const isTimed = first.isInput && first.time > 0n && steps?.length === 1;
  const usage = usageOf(messages.slice(turn_start));
  return {
    ...(messages.length > 0
      ? { messages, turn_start, ...usage }
      : { inputs: first.isInput ? given?.values : undefined, outputs: last.values }),
    steps,
    error,
    flags: [...usage.flags, ...(isPaused ? ['interrupted'] : [])],
    start_time: isoTime(first.time),
    latency_ms: isTimed ? Number((last.time - first.time) / 1000n) / 1000 : undefined,
  };
}

/** Each snapshot names the nodes that run next. A resumed node runs again, and starts a new list of steps. */
function stepsOf(turn: readonly Snapshot[], isPaused: boolean): string[][] {
  const lists: string[][] = [[]];
  for (const [index, { next, tasks }] of turn.entries()) {
    const isLast = index === turn.length - 1;
    const wasInterrupted = tasks.some((task) => asList(dig(task, 'interrupts'))?.length);
    lists.at(-1)?.push(...next, ...((isLast ? isPaused : wasInterrupted) ? [INTERRUPT] : []));
    if (wasInterrupted && !isLast) lists.push([...next]);
  }
  return lists;
}

/** There is no earlier state to compare with, so all of the state's messages count as one run. */
function recordOfState(record: Fields): Fields {
  const key = STATE_KEYS.find((each) => messagesOf(record[each]).length > 0) ?? 'messages';
  const { [key]: _, ...others } = record;
  const state = key === 'messages' ? record : record[key];
  const messages = messagesOf(state);
  if (messages.length === 0) return record;
  const usage = usageOf(messages);
  const flags = [...usage.flags, ...(dig(state, INTERRUPT) ? ['interrupted'] : [])];
  return { ...usage, flags, ...others, messages };
}

/** Sums the usage that each assistant message carries. */
function usageOf(messages: readonly unknown[]) {
  const calls = messages.filter((each) => roleOf(each) === 'assistant').map((each) => readResponseFacts(bodyOf(each)));
  const tokens = calls.flatMap(({ usage }) => (usage ? [normalizeTokens(usage)] : []));
  const sum = (count: Exclude<keyof (typeof tokens)[number], 'extras'>) =>
    tokens.reduce((total, each) => total + (each[count] ?? 0), 0);
  const lacksUsage = tokens.length < calls.length || tokens.some(({ input, output }) => !input || output === undefined);
  const usage = {
    input_tokens: sum('input'),
    output_tokens: sum('output'),
    cache_read_tokens: sum('cacheRead'),
    cache_write_tokens: sum('cacheWrite'),
    cache_write_1h_tokens: sum('cacheWriteHour'),
    reasoning_tokens: sum('reasoning'),
    ...extrasAsUsage(tokens),
  };
  return {
    llm_calls: calls.length,
    models: [...new Set(calls.flatMap(({ model }) => model ?? []))],
    service_tier: tierOf(calls[0]?.billing),
    usage: tokens.length > 0 ? usage : undefined,
    flags: lacksUsage ? ['missing_usage'] : [],
  };
}
