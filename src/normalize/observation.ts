import { asFields, asList, asText, dig, isCutJson, toText } from '../lib/json.js';
import type { Attributes } from '../model/attributes.js';
import type { Tokens } from '../model/prices.js';
import type { SpanRole } from '../model/row.js';
import { type LogRecord, type Span, STATUS_ERROR } from '../model/span.js';
import { readConversation } from '../payloads/conversation.js';
import { unwrap } from '../payloads/envelope.js';
import { isEmpty, type Message, type MessageRole, readContent } from '../payloads/message.js';
import { asParts } from '../payloads/parts.js';
import { isPythonAddress, parsePythonObject } from '../payloads/python-literal.js';
import { type ResponseFacts, readResponseFacts } from '../payloads/response.js';
import { normalizeTokens, type ReportedUsage, withDetails, withProviderUsage } from '../payloads/usage.js';
import { roleByModel } from './billing/model-kind.js';
import { findControlFlow } from './control-flow.js';
import type { FactReader, SpanData, SpanFacts } from './convention.js';
import type { ConventionMatcher, MatchedConventions } from './convention-matcher.js';

/** A trace's log records, in time order. */
interface TraceLogs {
  readonly all: readonly LogRecord[];
  readonly bySpan: ReadonlyMap<string, readonly LogRecord[]> | undefined;
}

/** A span, the facts that conventions read from it, and its place in the trace. Facts are read on first use. */
export class Observation implements SpanData {
  readonly span: Span;
  readonly attributes: Attributes;
  readonly events: SpanData['events'];
  readonly traceLogs: readonly LogRecord[];
  readonly role: SpanRole;
  /** The exception from `ignore_errors` that ended the span, such as a pause for approval. It is not a failure. */
  readonly controlFlowException: string | undefined;
  /** Why the span failed, if it did. */
  readonly failure: string | undefined;
  readonly parent: Observation | undefined;
  /** The nearest ancestor for which `isCallBoundary` is true. */
  readonly callBoundary: Observation | undefined;
  /** The nearest ancestor for which `isAuxiliary` is true. */
  readonly auxiliary: Observation | undefined;
  /** The span's depth-first position. Its descendants follow, up to and including `lastIndex`, set by `observe`. */
  readonly index: number;
  lastIndex: number;

  readonly #matcher: ConventionMatcher;
  readonly #matched: MatchedConventions;
  readonly #contentIndexes: readonly number[];
  /** Cached facts by slot. Null means that no convention had the fact, and undefined that it has not been read. */
  readonly #facts: unknown[];
  #response: ResponseFacts | undefined;
  #prompt: readonly Message[] | undefined;
  #completion: readonly Message[] | undefined;
  #tokens: Tokens | null | undefined;

  constructor(
    span: Span,
    traceLogs: TraceLogs,
    parent: Observation | undefined,
    index: number,
    matcher: ConventionMatcher,
  ) {
    const { attributes } = span;
    const keyMatch = matcher.matchKeys(attributes.keys);
    const logs = traceLogs.bySpan?.get(span.spanId);
    this.span = span;
    this.traceLogs = traceLogs.all;
    this.events = logs ? [...span.events, ...logs] : span.events;
    this.parent = parent;
    this.callBoundary = parent?.isCallBoundary ? parent : parent?.callBoundary;
    this.auxiliary = parent?.isAuxiliary ? parent : parent?.auxiliary;
    this.index = this.lastIndex = index;
    this.#matcher = matcher;
    this.#matched = matcher.withNames(keyMatch, span.origin.scope, this.events);
    this.#contentIndexes = keyMatch.contentIndexes;
    this.attributes = this.#matched.decodeValue ? attributes.map(this.#matched.decodeValue) : attributes;
    this.#facts = new Array(this.#matched.facts.size);
    this.role = roleByModel(this.fact('role') ?? this.#likelyRole(), this);
    // A reader that depends on the role found nothing while the role was being decided, so it is asked again.
    for (let slot = 0; slot < this.#facts.length; slot++) this.#facts[slot] ??= undefined;

    const recorded = this.fact('errorMessage');
    const hasFailed = span.statusCode === STATUS_ERROR || Boolean(recorded);
    this.controlFlowException =
      hasFailed || this.events.length > 0 ? findControlFlow(this, recorded, matcher.settings.ignore_errors) : undefined;
    this.failure = hasFailed && !this.controlFlowException ? this.#describeFailure(recorded) : undefined;
  }

  fact<Name extends keyof SpanFacts>(name: Name): SpanFacts[Name] | undefined {
    const source = this.#matched.facts.get(name);
    if (!source) return undefined;
    let fact = this.#facts[source.slot];
    if (fact === undefined) {
      for (const read of source.readers) fact ??= read(this);
      this.#facts[source.slot] = fact ?? null;
    }
    return (fact ?? undefined) as SpanFacts[Name] | undefined;
  }

  /** Returns the readers of a fact, in priority order. */
  readersOf(name: keyof SpanFacts): readonly FactReader<unknown>[] {
    return this.#matched.facts.get(name)?.readers ?? [];
  }

  /** A tool or sub-agent may run inside the model span that asked for it, but its model calls are separate calls. */
  get isCallBoundary(): boolean {
    return this.role === 'llm' || this.role === 'tool' || this.role === 'agent';
  }

  /** Work inside these spans supports the turn, but is not part of the conversation with the user. */
  get isAuxiliary(): boolean {
    return this.role === 'tool' || this.role === 'retriever' || this.role === 'guardrail';
  }

  contains(other: Observation): boolean {
    return this.index <= other.index && other.index <= this.lastIndex;
  }

  get response(): ResponseFacts {
    if (!this.#response) {
      const output = this.role === 'llm' ? this.#raw('output') : undefined;
      // In a list of responses, such as the chunks of a stream, the last has the usage.
      this.#response = readResponseFacts(Array.isArray(output) ? output.at(-1) : output);
    }
    return this.#response;
  }

  /** A model call's prompt. The raw request is preferred when flattening or an attribute limit has lost messages. */
  get prompt(): readonly Message[] {
    if (!this.#prompt) {
      const listed = this.fact('prompt');
      const raw = readConversation(this.#raw('input'));
      const rawIsFuller = this.span.droppedAttributes > 0 || isFuller(raw, listed);
      this.#prompt = (rawIsFuller ? raw : undefined) ?? listed ?? raw ?? this.#asMessages('input', 'user');
    }
    return this.#prompt;
  }

  /** The model's reply. The raw response is preferred when it has tool calls that flattening may have lost. */
  get completion(): readonly Message[] {
    if (!this.#completion) {
      const listed = this.fact('completion');
      const trusted =
        this.span.droppedAttributes === 0 &&
        listed?.some(({ requests }) => requests.length > 0) &&
        !hasOtherItems(this.fact('output'));
      const raw = trusted ? undefined : readConversation(this.#raw('output'));
      // Flattening also writes a message for each choice, whereas only the first of a raw response is read.
      const rawIsFuller =
        !listed ||
        listed.every(isEmpty) ||
        raw?.some(({ requests }) => requests.length > 0) ||
        (listed.length > 1 && dig(this.fact('output'), 'choices', 1) !== undefined);
      this.#completion = (rawIsFuller ? raw : undefined) ?? listed ?? this.#asMessages('output', 'assistant');
    }
    return this.#completion;
  }

  get tokens(): Tokens | undefined {
    if (this.#tokens === undefined) {
      let tokens = this.#normalizeUsage(this.fact('usage'));
      // A Collector processor that translates between conventions may not copy the cache and reasoning counts.
      const readers = this.#matched.facts.get('usage')?.readers ?? [];
      if (readers.length > 1) {
        for (const read of readers)
          tokens &&= withDetails(tokens, this.#normalizeUsage(read(this) as ReportedUsage | undefined));
      }
      this.#tokens = tokens ?? null;
    }
    return this.#tokens ?? undefined;
  }

  get requestModel(): string | undefined {
    const named = this.fact('requestModel');
    const request = named === undefined && this.role === 'llm' ? asFields(this.fact('input')) : undefined;
    return named ?? asText(request?.model ?? request?.modelId) ?? this.#modelInName;
  }

  /** Some instrumentation writes attributes only on success, so a failed call has only its standard name. */
  get #modelInName(): string | undefined {
    const { statusCode, name } = this.span;
    return statusCode === STATUS_ERROR
      ? /^(?:chat|text_completion|generate_content) ([^\s\d]*\d\S*)$/.exec(name)?.[1]
      : undefined;
  }

  get responseId(): string | undefined {
    return this.fact('responseId') ?? this.response.id;
  }

  /** Whether the span lost content to a limit on the number or length of attributes. */
  get isTruncated(): boolean {
    if (this.role === 'other') return false;
    if (this.span.droppedAttributes > 0) return true;
    const { attributes } = this;
    for (const index of this.#contentIndexes)
      if (attributes.isUnclosed(index) && isCutJson(toText(attributes.at(index)))) return true;
    return false;
  }

  /** Returns a model call's request or response. A printed Python object counts only if it holds messages or usage. */
  #raw(side: 'input' | 'output'): unknown {
    const value = unwrap(this.fact(side));
    const printed = parsePythonObject(value);
    return printed !== undefined && (readConversation(printed) ?? readResponseFacts(printed).usage) ? printed : value;
  }

  #describeFailure(recorded: string | undefined): string {
    if (this.span.statusMessage) return this.span.statusMessage;
    const exception = this.events.find(({ name }) => name === 'exception')?.attributes;
    const message = exception?.text('exception.message', 'exception.type') ?? recorded;
    return message ?? this.attributes.text('error.type') ?? 'error';
  }

  #normalizeUsage(recorded: ReportedUsage | undefined): Tokens | undefined {
    const usage = withProviderUsage(recorded, this.response.usage);
    return usage && normalizeTokens(usage, this.#inputIncludesCache());
  }

  /** Guesses the role of a span for which no convention states one. */
  #likelyRole(): SpanRole {
    if (this.fact('toolName')) return 'tool';
    if (this.fact('responseModel') ?? this.fact('model') ?? this.fact('requestModel')) return 'llm';
    if (this.fact('usage') && (this.fact('finishReason') ?? this.fact('responseId') ?? this.fact('prompt')))
      return 'llm';
    if (this.#modelInName !== undefined) return 'llm';
    if (this.fact('documents') && (this.fact('input') ?? this.fact('output')) === undefined) return 'retriever';
    const hasContent = this.fact('input') ?? this.fact('output') ?? this.fact('prompt') ?? this.fact('usage');
    // Session ids and similar keys are copied onto every span, even HTTP calls, so only content implies a chain.
    return hasContent === undefined ? 'other' : 'chain';
  }

  /** Wraps content that has no known message format as messages. Truncated JSON is kept as raw text. */
  #asMessages(side: 'input' | 'output', role: MessageRole): Message[] {
    const value = unwrap(this.fact(side));
    return value == null || isPythonAddress(value) ? [] : readContent(role, asParts(value) ?? toText(value));
  }

  #inputIncludesCache(): boolean | undefined {
    const { scope, resource } = this.span.origin;
    return this.#matcher.settings.sources.find(
      (source) =>
        (source.scope === undefined || source.scope === scope) &&
        (source.service === undefined || source.service === resource.text('service.name')) &&
        (source.provider === undefined ||
          this.fact('provider')?.toLowerCase().startsWith(source.provider.toLowerCase())),
    )?.input_includes_cache;
  }
}

/** Whether a raw response has several choices, or the calls of hosted tools, which flattened messages leave out. */
function hasOtherItems(response: unknown): boolean {
  const items = asList(dig(response, 'output') ?? dig(response, 'content'));
  const isHosted = (item: unknown) => /^(?!function_call$)\w+_(call|tool_use|request)$/.test(toText(dig(item, 'type')));
  return items ? items.some(isHosted) : dig(response, 'choices', 1) !== undefined;
}

/** Whether `messages` has more non-empty messages than `other`, or as many but more tool results with ids. */
function isFuller(messages: readonly Message[] = [], other: readonly Message[] = []): boolean {
  const lead = (has: (message: Message) => unknown) => messages.filter(has).length - other.filter(has).length;
  return (lead((message) => !isEmpty(message)) || lead(({ result }) => result?.id)) > 0;
}
