import { asList, isFields, structured, toText } from '../lib/json.js';
import type { SpanData } from './convention.js';

// Frameworks pause a run, or jump to a parent graph, by throwing. Instrumentation records that like any other exception.

/** Returns the first of `types` that ended the span. `recorded` is a failure that the span has outside its status. */
export function findControlFlow(
  { span, attributes, events }: SpanData,
  recorded: string | undefined,
  types: readonly string[],
): string | undefined {
  const thrown = events.flatMap((event) => EXCEPTION_KEYS.map((key) => event.attributes.text(key)));
  const texts = [attributes.text('error.type'), ...thrown, span.statusMessage, recorded];
  const names = texts.flatMap((text) => (text ? exceptionNames(text) : []));
  return names.length === 0 ? undefined : types.find((type) => names.includes(type.slice(type.lastIndexOf('.') + 1)));
}

const EXCEPTION_KEYS = ['exception.type', 'exception.message', 'exception.stacktrace'];

/** A person's refusal of a tool call. The tool does not run. */
export const DENIED = 'ToolDenied';

/** Google ADK and the OpenAI Agents SDK report approvals with a fixed message and no exception type. */
const KNOWN_MESSAGES: readonly (readonly [RegExp, string])[] = [
  [/^This tool call requires confirmation/, 'ApprovalRequired'],
  [/^(This tool call is rejected|Tool execution (was not approved|rejected))/, DENIED],
];

/** Returns the names that a text may give its exception. The text is a type, a message or a JavaScript stack. */
function exceptionNames(text: string): (string | undefined)[] {
  // LangChain for JavaScript writes the message, a blank line and the stack, which starts with the name and the message.
  const [message = '', stack = ''] = text.split('\n\n', 2);
  const [prefix, inStack] = /^(\w+): /.exec(stack) ?? [''];
  return [
    /^(?:\w+\.)*(\w+)/.exec(text.slice(0, 200))?.[1],
    stack.startsWith(message.slice(0, 200), prefix.length) ? inStack : undefined,
    listsInterrupts(message) ? 'GraphInterrupt' : KNOWN_MESSAGES.find(([start]) => start.test(message))?.[1],
  ];
}

/** The message of LangGraph's interrupt is the list of interrupts: as Python objects, or as JSON in JavaScript. */
function listsInterrupts(message: string): boolean {
  if (/^[([]Interrupt\(/.test(message)) return true;
  const isInterrupt = (item: unknown) =>
    isFields(item) && 'value' in item && ('resumable' in item || /^[0-9a-f]{32}$/.test(toText(item.id)));
  const items = asList(structured(message)) ?? [];
  return items.length > 0 && items.every(isInterrupt);
}

/** Whether an exception pauses the run. Other control flow, such as a jump to a parent graph, does not. */
export function isPause(exception: string | undefined): boolean {
  return exception !== undefined && /interrupt|approval|deferred|waiting|pending|breakpoint/i.test(exception);
}
