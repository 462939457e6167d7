import { asFields, isCutJson, isFields, structured, toText } from '../lib/json.js';
import { readConversation } from '../payloads/conversation.js';
import { isPythonAddress } from '../payloads/python-literal.js';
import type { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';

/** The question or the answer, and where it was found. */
export interface FoundText {
  readonly text: string;
  readonly source: Observation | ModelCall;
  /** The attribute, if the `fields` setting named it. */
  readonly key?: string;
}

/** Whether text is truncated JSON or a printed Python object, and so not what a person wrote or would read. */
export function isSerialized(text: string): boolean {
  const isPythonRepr = /^(?:\{'|\[\{'|\[?[A-Z]\w+\(\s*\w+=|\w+=['[])/.test(text.slice(0, 200));
  return isPythonRepr || isPythonAddress(text) || isCutJson(text);
}

/** An SDK's result has these keys. An answer in JSON that a model wrote has no reason to. */
const ENVELOPE_KEYS =
  /^(choices|candidates|generations|usage(_?metadata)?|finish_?reason|stop_?reason|tool_?calls|lc)$/i;
const PRINTED_OBJECT = /^(\[?[A-Z]\w+\(\s*\w+=|\[object \w+\]$)/;

/** Whether text is an SDK's result object, as JSON or as printed, and not the answer inside it. */
export function isEnvelope(text: string): boolean {
  const parsed = structured(text);
  if (typeof parsed === 'string') return PRINTED_OBJECT.test(text.slice(0, 300)) || isPythonAddress(text);
  const keys = Object.keys(asFields(parsed) ?? {}).filter((key) => ENVELOPE_KEYS.test(key));
  return keys.length > 1 || (keys.length === 1 && readConversation(parsed) !== undefined);
}

export function jsonUnlessEmpty(value: unknown): string | undefined {
  return Object.keys(value ?? {}).length > 0 ? toText(value) : undefined;
}

const LEAF_DEPTH = 3;

/** Returns the non-blank strings in a value, each with its key, shallowest first. */
export function textLeaves(value: unknown): { key: string; text: string }[] {
  const leaves: { key: string; text: string }[] = [];
  // A level can hold millions of values, so only those that hold more are kept for the next.
  let holders: object[] = [];
  const visit = (key: string, each: unknown) => {
    if (typeof each === 'string' && each.trim() !== '') leaves.push({ key, text: each });
    // Named lists other than `args` are skipped, since their items are documents or messages, not arguments.
    else if (isFields(each) || (Array.isArray(each) && (key === '' || key === 'args'))) holders.push(each);
  };
  visit('', value);
  for (let depth = 1; depth <= LEAF_DEPTH; depth++) {
    const level = holders;
    holders = [];
    for (const holder of level) {
      if (isFields(holder)) for (const key of Object.keys(holder)) visit(key, holder[key]);
      else for (const item of holder as unknown[]) visit('', item);
    }
  }
  return leaves;
}
