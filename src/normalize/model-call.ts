import { joinExtras, type Tokens } from '../model/prices.js';
import { isEmpty, type Message } from '../payloads/message.js';
import { hasArguments, type ToolRequest } from '../payloads/tool-call.js';
import type { SpanFacts } from './convention.js';
import type { Observation } from './observation.js';
import type { Timed } from './tree.js';

/** No real call is recorded by more spans than this. The limit keeps the work linear for deeply nested spans. */
const MAX_SPANS_PER_CALL = 32;

/** The raw response comes first, because under LangChain a span's "response model" may only repeat the request's. */
const responseModelOf = (span: Observation) => span.response.model ?? span.fact('responseModel');
const requestModelOf = (span: Observation) => span.requestModel;
const responseIdOf = (span: Observation) => span.responseId;

/** One request to a model, with every span that recorded it. Each fact comes from the most reliable of them. */
export class ModelCall implements Timed {
  /** Innermost first, because a framework's outer spans are more likely to have altered the provider's figures. */
  readonly spans: readonly Observation[];
  readonly outermost: Observation;
  readonly start: bigint;
  readonly end: bigint;
  readonly failed: boolean;
  #completion: readonly Message[] | undefined;
  #requests: readonly ToolRequest[] | undefined;
  #tokens: Tokens | undefined;
  #responseId: string | null | undefined;

  constructor(outermost: Observation, inner?: readonly Observation[]) {
    this.spans = inner ? [...inner.slice(0, MAX_SPANS_PER_CALL - 1), outermost] : [outermost];
    this.outermost = outermost;
    this.start = outermost.span.start;
    this.end = outermost.span.end;
    this.failed = this.spans.every(({ failure }) => failure !== undefined);
  }

  fact<Name extends keyof SpanFacts>(name: Name): SpanFacts[Name] | undefined {
    for (const span of this.spans) {
      const fact = span.fact(name);
      if (fact !== undefined) return fact;
    }
    return undefined;
  }

  #first<Value>(read: (span: Observation) => Value | undefined): Value | undefined {
    for (const span of this.spans) {
      const value = read(span);
      if (value !== undefined) return value;
    }
    return undefined;
  }

  get model(): string | undefined {
    return this.#first(responseModelOf) ?? this.fact('model') ?? this.requestModel ?? modelOfLoop(this.outermost);
  }

  get requestModel(): string | undefined {
    return this.#first(requestModelOf);
  }

  get responseId(): string | undefined {
    if (this.#responseId === undefined) this.#responseId = this.#first(responseIdOf) ?? null;
    return this.#responseId ?? undefined;
  }

  get tokens(): Tokens | undefined {
    this.#tokens ??= this.spans.length === 1 ? this.outermost.tokens : this.#mergedTokens();
    return this.#tokens;
  }

  #mergedTokens(): Tokens | undefined {
    const reports = this.spans.map((span) => span.tokens).filter((tokens) => tokens !== undefined);
    if (reports.length === 0) return undefined;
    // A span with no cache counts may have left the cache out of its input as well.
    const withInput =
      reports.find((each) => each.cacheRead + each.cacheWrite > 0 && each.input !== undefined) ??
      reports.reduce((largest, each) => ((each.input ?? -1) > (largest.input ?? -1) ? each : largest));
    const withOutput = reports.find((each) => each.reasoning > 0) ?? reports.find((each) => each.output !== undefined);
    const max = (count: Exclude<keyof Tokens, 'extras'>) =>
      reports.reduce((found, each) => Math.max(found, each[count] ?? 0), 0);
    return {
      input: withInput.input,
      output: withOutput?.output,
      total: max('total'),
      cacheRead: max('cacheRead'),
      cacheWrite: max('cacheWrite'),
      cacheWriteHour: max('cacheWriteHour'),
      reasoning: max('reasoning'),
      extras: reports.map(({ extras }) => extras).reduce(joinExtras),
    };
  }

  get prompt(): readonly Message[] {
    return fullest(this.spans.map((span) => span.prompt));
  }

  get completion(): readonly Message[] {
    this.#completion ??=
      this.spans.length === 1 ? this.outermost.completion : fullest(this.spans.map((span) => span.completion));
    return this.#completion;
  }

  get requests(): readonly ToolRequest[] {
    const { completion } = this;
    if (completion.length === 1) return (completion[0] as Message).requests;
    this.#requests ??= completion.flatMap(({ requests }) => requests);
    return this.#requests;
  }

  get text(): string {
    return this.completion.reduce((joined, { role, text }) => (role === 'assistant' ? joined + text : joined), '');
  }

  /** Whether the model asked the application to run a tool, even if only its finish reason shows that. */
  get askedForTool(): boolean {
    if (this.requests.some(({ isHosted }) => !isHosted)) return true;
    const reason = this.fact('finishReason');
    return reason !== undefined && /tool|function/i.test(reason);
  }
}

/** One model span may cover a whole tool loop, and be the only span to name the model of the calls under it. */
function modelOfLoop({ callBoundary: loop }: Observation): string | undefined {
  return loop?.role === 'llm' ? (responseModelOf(loop) ?? loop.fact('model') ?? loop.requestModel) : undefined;
}

/** Picks the most detailed of several spans' versions of the same messages. */
function fullest(versions: readonly (readonly Message[])[]): readonly Message[] {
  return versions.reduce((best, each) => (detail(each) > detail(best) ? each : best));
}

function detail(messages: readonly Message[]): number {
  let points = 0;
  for (const message of messages) {
    if (!isEmpty(message)) points++;
    for (const request of message.requests) points += hasArguments(request) ? 3 : 2;
  }
  return points;
}
