import { asList, structured } from '../lib/json.js';
import type { Attributes, AttributeValue } from '../model/attributes.js';
import { type KeyList, perKeyList } from '../model/key-lists.js';
import { readConversation } from '../payloads/conversation.js';
import type { MessageRole } from '../payloads/message.js';
import { type ReplyHints, readReply } from '../payloads/reply.js';
import type { FactReader, SpanData } from './convention.js';
import { isHidden } from './readers.js';

const MAX_DEPTH = 16;

/** The shape of a nested value, with an attribute's index at each leaf. `names` is undefined for a list. */
type Plan = number | { readonly parts: readonly Plan[]; readonly names: readonly string[] | undefined };
type KeyTree = Map<string, KeyTree | number>;

/** Reads a list that was flattened into `prefix.0.a.b` keys. Indexes sort as numbers, and missing ones are skipped. */
export function flattenedList(prefix: string): FactReader<readonly unknown[]> {
  const read = flattened(prefix, isIndex, (value) => value);
  return (data) => asList(read(data));
}

/** Reads an object that was flattened into `prefix.a.b` keys, with its lists and nulls written as JSON. */
export function flattenedObject(prefix: string): FactReader<unknown> {
  return flattened(prefix, Boolean, (value) => (value === 'null' ? null : structured(value)));
}

type Decode = (value: AttributeValue) => unknown;

function flattened(prefix: string, isFirstStep: (step: string) => boolean, decode: Decode): FactReader<unknown> {
  const planOf = perKeyList((keys) => ({ plan: planFor(keys, `${prefix}.`, isFirstStep) }));
  return ({ attributes }) => {
    const { plan } = planOf(attributes.keys);
    return plan === undefined ? undefined : build(plan, attributes, decode);
  };
}

/** Reads a flattened list of messages. `repair` undoes the convention's changes to each message. */
export function flattenedMessages(prefix: string, repair: (item: unknown) => unknown, fallbackRole?: MessageRole) {
  const list = flattenedList(prefix);
  return (data: SpanData) => readConversation(list(data)?.map(repair), fallbackRole);
}

/** Like `flattenedMessages`, for a model's reply. */
export function flattenedReply(
  prefix: string,
  repair: (item: unknown) => unknown,
  hints: (data: SpanData) => ReplyHints,
) {
  const list = flattenedList(prefix);
  return (data: SpanData) => readReply(list(data)?.map(repair), () => hints(data));
}

function planFor(keys: KeyList, prefix: string, isFirstStep: (step: string) => boolean): Plan | undefined {
  const root: KeyTree = new Map();
  for (const [index, key] of keys.entries()) {
    const path = key.startsWith(prefix) ? key.slice(prefix.length).split('.', MAX_DEPTH) : [];
    if (!isFirstStep(path[0] ?? '') || path.includes('__proto__')) continue;
    let tree = root;
    for (const step of path.slice(0, -1)) {
      const next = tree.get(step);
      const child: KeyTree = next instanceof Map ? next : new Map();
      tree.set(step, child);
      tree = child;
    }
    tree.set(path.at(-1) ?? '', index);
  }
  return root.size === 0 ? undefined : toPlan(root);
}

function toPlan(node: KeyTree | number): Plan {
  if (typeof node === 'number') return node;
  const fields = [...node].map(([step, child]) => [step, toPlan(child)] as const);
  if (!fields.every(([step]) => isIndex(step)))
    return { parts: fields.map(([, plan]) => plan), names: fields.map(([name]) => name) };
  return { parts: fields.sort(([a], [b]) => Number(a) - Number(b)).map(([, plan]) => plan), names: undefined };
}

function isIndex(step: string): boolean {
  return /^\d+$/.test(step);
}

function build(plan: Plan, attributes: Attributes, decode: Decode): unknown {
  if (typeof plan === 'number') {
    const value = attributes.at(plan);
    return value !== '' && isHidden(value) ? undefined : decode(value);
  }
  const { parts, names } = plan;
  const built = (names ? {} : new Array(parts.length)) as Record<string | number, unknown>;
  for (let at = 0; at < parts.length; at++) built[names?.[at] ?? at] = build(parts[at] as Plan, attributes, decode);
  return built;
}
