import type { Fields } from '../lib/json.js';
import type { Attributes, AttributeValue } from '../model/attributes.js';
import type { SpanRole } from '../model/row.js';
import type { Span, SpanEvent } from '../model/span.js';
import type { Message } from '../payloads/message.js';
import type { ReportedUsage } from '../payloads/usage.js';

/** A span, with the log records that point at it among its events. */
export interface SpanData {
  readonly span: Span;
  readonly attributes: Attributes;
  readonly events: readonly (SpanEvent & { readonly body?: AttributeValue })[];
}

/** What a convention can tell of a span. */
export interface SpanFacts {
  role: SpanRole;
  /** What the span was given and what it returned, parsed where it is JSON. For a tool: its arguments and result. */
  input: unknown;
  output: unknown;
  /** The same as messages, where the convention records them apart. */
  prompt: Message[];
  completion: Message[];
  usage: ReportedUsage;
  /** What the call cost, where the sender says so. It takes the place of our own price. */
  costNanodollars: number;
  requestModel: string;
  responseModel: string;
  /** A model's name in a key that holds the request's or the response's, depending on the version. */
  model: string;
  provider: string;
  serviceTier: string;
  responseId: string;
  finishReason: string;
  toolName: string;
  toolCallId: string;
  documents: string[];
  metadata: Fields;
  tags: string[];
  /** A failure that is recorded somewhere other than the span's status. */
  errorMessage: string;
}

export type FactReader<Fact> = (data: SpanData) => Fact | undefined;

/**
 * One way of describing LLM work in spans. Dialects mix, even within a span, so each fact is asked of every convention
 * that has marked the span, in the registry's order, and the first answer stands.
 */
export interface Convention {
  /** Matches an attribute key that shows the convention is in use. */
  readonly detect: RegExp;
  /** Matches the keys that hold prompts and results, which stay out of a row's `attributes`. */
  readonly contentKeys?: RegExp;
  /** For a producer that encodes every value, those of other conventions' keys included. */
  decodeValue?(value: AttributeValue): AttributeValue;
  readonly read: { readonly [Name in keyof SpanFacts]?: FactReader<SpanFacts[Name]> };
}
