import type { Fields } from '../lib/json.js';
import type { Attributes, AttributeValue } from '../model/attributes.js';
import type { SpanRole } from '../model/row.js';
import type { LogRecord, Span, SpanEvent } from '../model/span.js';
import type { Message } from '../payloads/message.js';
import type { ReportedUsage } from '../payloads/usage.js';

/**
 * Describes how one SDK or standard records LLM work in spans. A convention only reads facts from one span at a time.
 * evalcol does the rest: it merges duplicate spans, matches tool calls to their results, prices calls and builds rows.
 *
 * Several conventions may apply to one span. For each fact, evalcol calls their readers in priority order and takes
 * the first result that is not null or undefined, so a convention needs readers only for its own attributes.
 */
export interface Convention {
  /** The convention applies to a span if this matches an attribute key, an event name or the scope's name. No `g` or `y` flag. */
  readonly detect: Pick<RegExp, 'test'>;
  /**
   * Matches the attribute keys that hold prompts and results, on any span. These are left out of a row's `attributes`,
   * and JSON that is cut short in one of them flags the row as `truncated`. Use no `g` or `y` flag.
   */
  readonly contentKeys?: RegExp;
  /**
   * Decodes each of the span's attribute values before any convention reads it, for an SDK that encodes them all (as
   * JSON, for example). Of the conventions that apply to a span, only the first with this method is used.
   */
  decodeValue?(value: AttributeValue): AttributeValue;
  /** A reader for each fact that the convention records. */
  readonly read: { readonly [Name in keyof SpanFacts]?: FactReader<SpanFacts[Name]> };
}

/** A plug-in's convention. Its `type` names it in messages. */
export type ConventionDefinition = Convention & { readonly type: string };

export const defineConvention = (definition: ConventionDefinition) => definition;

/**
 * Returns one fact about a span, or undefined to leave it to the next convention. A reader may be called for a span of
 * any role, more than once or never, so it must have no side effects. Attributes come from the network and may have any
 * type: return undefined for a bad value, because an exception can make the whole trace `unreadable`.
 */
export type FactReader<Fact> = (data: SpanData) => Fact | undefined;

/** The argument of a reader. */
export interface SpanData {
  /** The span as it arrived, with its name, status, and scope and resource (in `origin`). */
  readonly span: Span;
  /** The span's attributes after `decodeValue`. `get(key)` returns any value, and `text(key)` a non-empty string. */
  readonly attributes: Attributes;
  /** The span's events, followed by the log records that have its span id. Only log records have a `body`. */
  readonly events: readonly (SpanEvent & { readonly body?: AttributeValue })[];
  /** The span's role. It is undefined for the readers that are called to decide it. */
  readonly role: SpanRole | undefined;
  /** The parent span, if it has arrived. */
  readonly parent: SpanData | undefined;
  /** All the log records of the span's trace, in time order. */
  readonly traceLogs: readonly LogRecord[];
}

/** Everything that a convention can say about a span. */
export interface SpanFacts {
  /** What the span did. If no convention says, a tool name implies `tool`, and a model name implies `llm`. */
  role: SpanRole;
  /**
   * What the span received, such as a user's question, a tool's arguments or a provider's raw request. Return JSON
   * parsed, not as text. evalcol finds the messages and the model in the requests of well-known providers.
   */
  input: unknown;
  /** What the span returned, in the same form as `input`. A provider's raw response also supplies usage and ids. */
  output: unknown;
  /** The messages sent to the model, oldest first. Needed only if they are recorded separately from `input`. */
  prompt: Message[];
  /** The model's reply, with its tool calls. Needed only if it is recorded separately from `output`. */
  completion: Message[];
  /** Token counts as the SDK recorded them. A total that a parent span repeats is not counted twice. */
  usage: ReportedUsage;
  /** What the call may have been billed for beyond `usage`, such as `reasoning tokens`. Its cost is then a lower bound. */
  uncounted: string;
  /** The call's cost in whole billionths of a US dollar. It replaces the cost that evalcol would calculate. */
  costNanodollars: number;
  /** The model that the application asked for, which may be an alias or a deployment name. */
  requestModel: string;
  /** The model that answered. A call's model is `responseModel`, or else `model`, or else `requestModel`. */
  responseModel: string;
  /** The model, from an attribute that may hold either the requested one or the one that answered. */
  model: string;
  /** Who served the call, such as `openai` or `aws.bedrock`. It selects the price. */
  provider: string;
  /** The provider's service tier, such as `flex` or `batch`. It affects the price. */
  serviceTier: string;
  /** The provider's id for the response. It helps to recognize two spans that record the same call. */
  responseId: string;
  /** Why the model stopped. A reason that contains "tool" or "function" means that it asked for a tool. */
  finishReason: string;
  /** On a tool span, the tool's name. The default is the span's name. */
  toolName: string;
  /** On a tool span, the id of the model's tool call that the span executes. */
  toolCallId: string;
  /** On a model span, the names of the tools whose arguments are the run's answer. Their calls are no tool calls. */
  outputTools: string[];
  /** The text of each retrieved document, for the row's `context`. A retriever's default is read from `output`. */
  documents: string[];
  /** The application's own key-value pairs, for the row's `metadata`. They are searched for session and user ids. */
  metadata: Fields;
  /** The application's labels, for the row's `tags`. */
  tags: string[];
  /** Marks the span as failed, for an SDK that records errors somewhere other than the span's status. */
  errorMessage: string;
}
