import { asList, asNumber, asText, dig, structured } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import { keyFinder } from '../../model/key-lists.js';
import { type Extras, joinExtras, type Tokens, UNKNOWN_TOKENS } from '../../model/prices.js';
import { unwrap } from '../../payloads/envelope.js';
import { fromPython } from '../../payloads/python-literal.js';
import { emptyUsage, normalizeTokens, recordCount } from '../../payloads/usage.js';
import { isSelfHosted } from '../../pricing/catalogue.js';
import { ModelCall } from '../model-call.js';
import type { Observation } from '../observation.js';
import { type Branch, bySpanTime, encloses, ifWithin, nearestAbove, withAncestors } from '../tree.js';
import { kindOfModel, type ModelKind, namedModel } from './model-kind.js';
import { USAGE_OBJECT } from './span-notes.js';

/** A call to a model that is not a chat model. It costs money, but is not in a row's `llm_calls`, `models` or `usage`. */
export interface OtherCall {
  readonly call: ModelCall;
  readonly kind: ModelKind;
  readonly model: string | undefined;
  readonly tokens: Tokens;
}

export interface OtherCalls {
  readonly calls: readonly OtherCall[];
  /** Every span of those calls, and the spans that only wrap them. */
  readonly spans: ReadonlyMap<Observation, ModelKind>;
}

const NONE: OtherCalls = { calls: [], spans: new Map() };

const operationKeys = keyFinder(
  (key) =>
    /^(openinference\.span\.kind|gen_ai\.operation\.name|llm\.request\.type|ai\.operationId|mlflow\.spanType|genkit:metadata:subtype)$/.test(
      key,
    ) || undefined,
);
const OPERATIONS: readonly (readonly [RegExp, ModelKind])[] = [
  [/rerank/i, 'rerank'],
  [/transcri|speech.to.text/i, 'transcription'],
  [/speech|tts/i, 'speech'],
  [/image/i, 'image'],
  [/audio|video|ocr/i, 'other'],
];
const kindOfOperation = memoize((name) => OPERATIONS.find(([pattern]) => pattern.test(name))?.[1], 256);

function kindOf(span: Observation): ModelKind | undefined {
  const { role, attributes } = span;
  if (role === 'embedding') return role;
  if (role !== 'chain' && role !== 'retriever') return undefined;
  for (const { index } of operationKeys(attributes.keys)) {
    const kind = kindOfOperation(asText(attributes.at(index)) ?? '');
    // An application may give any step such a name, so only a reranker is believed without a model or a provider.
    if (kind && (kind === 'rerank' || (namedModel(span) ?? span.fact('provider')))) return kind;
  }
  const kind = kindOfModel(namedModel(span) ?? '');
  // A retriever may name the model of its index, whether or not it called it.
  return role === 'retriever' && kind === 'embedding' && !span.fact('usage') ? undefined : kind;
}

/** Finds a branch's embedding, reranking, image, speech and transcription calls, each once. */
export function findOtherCalls(branch: Branch, chatCalls: readonly ModelCall[]): OtherCalls {
  let found: Map<Observation, ModelKind> | undefined;
  for (const span of branch.observations) {
    const kind = kindOf(span);
    if (!kind) continue;
    found ??= new Map();
    found.set(span, kind);
  }
  if (!found) return NONE;
  const spans = found;

  // A reranker that asks a chat model is billed for that call, and a span inside a model's span repeats it.
  const holdsChat = withAncestors(
    branch,
    chatCalls.flatMap((call) => call.spans),
  );
  const repeatsCall = (span: Observation) => {
    const above = ifWithin(branch, span.callBoundary);
    return above?.role === 'llm' && kindOfModel(namedModel(above) ?? '') === spans.get(span);
  };
  const wrapperOf = nearestAbove(branch, (each) => spans.has(each));
  const outermost: OtherCall[] = [];
  const inside = new Map<Observation, OtherCall[]>();
  for (const [span, kind] of [...spans].reverse()) {
    const inner = inside.get(span) ?? [];
    const calls = holdsChat.has(span) || repeatsCall(span) ? inner : withWrapper(span, kind, inner);
    const wrapper = wrapperOf(span);
    if (!wrapper || spans.get(wrapper) !== kind) for (const call of calls) outermost.push(call);
    else if (!inside.has(wrapper)) inside.set(wrapper, calls);
    else for (const call of calls) inside.get(wrapper)?.push(call);
  }
  return { calls: withoutTwins(outermost), spans };
}

/** A span around one call is another record of it. A span around several counts only if they have no usage. */
function withWrapper(span: Observation, kind: ModelKind, inner: OtherCall[]): OtherCall[] {
  const [only] = inner;
  if (inner.length <= 1) return [otherCall(new ModelCall(span, only?.call.spans), kind)];
  const own = otherCall(new ModelCall(span), kind);
  const isTotal = own.tokens.input !== undefined && inner.every(({ tokens }) => tokens.input === undefined);
  if (isTotal) return [{ ...own, model: own.model ?? only?.model }];
  return only?.model === undefined && own.model
    ? inner.map((each) => ({ ...each, model: each.model ?? own.model }))
    : inner;
}

/** How many of the calls before it, in start order, each call is compared with. The limit keeps the work linear. */
const MAX_NEIGHBOURS = 32;

/** Merges the spans that two instrumentations made for one call. */
function withoutTwins(calls: OtherCall[]): OtherCall[] {
  const kept: OtherCall[] = [];
  const agree = <Value>(a: Value | undefined, b: Value | undefined) => a === undefined || b === undefined || a === b;
  for (const next of calls.sort((a, b) => bySpanTime(a.call.outermost, b.call.outermost))) {
    const scopes = new Set(next.call.spans.map(({ span }) => span.origin.scope));
    const recent = kept.slice(-MAX_NEIGHBOURS);
    const at = recent.findLastIndex(
      ({ call, kind, model, tokens }) =>
        kind === next.kind &&
        agree(model, next.model) &&
        agree(tokens.input, next.tokens.input) &&
        (encloses(call, next.call) || encloses(next.call, call)) &&
        !call.spans.some(({ span }) => scopes.has(span.origin.scope)),
    );
    const twin = recent[at]?.call;
    if (!twin) kept.push(next);
    else
      kept[kept.length - recent.length + at] = otherCall(
        new ModelCall(twin.outermost, [...next.call.spans, ...twin.spans.slice(0, -1)]),
        next.kind,
      );
  }
  return kept;
}

function otherCall(call: ModelCall, kind: ModelKind): OtherCall {
  const named = call.spans.map(
    (span) =>
      span.attributes.text('embedding.model_name', 'reranker.model_name') ??
      asText(dig(structured(span.attributes.get('embedding.invocation_parameters')), 'model')) ??
      (span.attributes.has('genkit:metadata:subtype') ? span.attributes.text('genkit:name') : undefined),
  );
  const model =
    call.model ??
    named.find(Boolean) ??
    call.spans.map((span) => asText(dig(span.fact('input'), 'model'))).find(Boolean);
  return { call, kind, model, tokens: countsOfKind(call, kind) };
}

const countKeys = keyFinder((key) =>
  USAGE_OBJECT.test(key) ? '' : /^(?:gen_ai\.usage|llm\.usage|llm\.token_count|ai\.usage)\.(.+)/.exec(key)?.[1],
);

/** Reads counts that would not do for a chat call, such as a total alone, or seconds of audio. */
function anyCounts({ spans }: ModelCall): Tokens {
  const usage = emptyUsage();
  for (const { attributes } of spans)
    for (const { index, meaning } of countKeys(attributes.keys))
      recordCount(usage, meaning, fromPython(attributes.at(index)));
  // A response of embeddings is large, so it is parsed only if the attributes have no counts.
  for (const span of usage.input || usage.total ? [] : spans) {
    const response = unwrap(span.fact('output'));
    const billed = dig(response, 'meta', 'billed_units') ?? dig(response, 'meta', 'billedUnits');
    recordCount(
      usage,
      '',
      billed ?? dig(response, 'usage') ?? dig(response, 'usage_info') ?? dig(response, 'usage_metadata'),
    );
    recordCount(usage, 'input', dig(response, 'inputTextTokenCount'));
    recordCount(usage, 'seconds', dig(response, 'duration'));
  }
  // Some SDKs write zeros when the provider reported no usage.
  return usage.input || usage.output
    ? normalizeTokens(usage)
    : { ...UNKNOWN_TOKENS, total: usage.total || undefined, extras: usage.extras };
}

/** Groq bills a shorter recording as one of this length. */
const GROQ_MIN_SECONDS = 10;

/** Returns what a call to a model of this kind is billed by. */
export function countsOfKind(call: ModelCall, kind: ModelKind): Tokens {
  const tokens = call.tokens ?? anyCounts(call);
  const { input, output, total, extras } = tokens;
  const withExtras = (implied: Extras) => ({ ...tokens, extras: joinExtras(implied, extras) });
  const [request, response] = [() => unwrap(call.fact('input')), () => unwrap(call.fact('output'))];
  switch (kind) {
    case 'embedding':
      return { ...tokens, input: input ?? total, output: 0 };
    case 'rerank':
      return { ...withExtras({ rerankSearches: 1 }), input: input ?? total, output: 0 };
    case 'image': {
      const asked = request() === undefined ? undefined : (asNumber(dig(request(), 'n')) ?? 1);
      const images = asList(dig(response(), 'data') ?? dig(response(), 'images'))?.length ?? asked;
      return withExtras({ images, outputImage: extras?.outputImage ?? output });
    }
    case 'speech': {
      const text = asText(dig(request(), 'input') ?? dig(request(), 'text') ?? request());
      return withExtras({ characters: extras?.characters ?? text?.length, outputAudio: extras?.outputAudio ?? output });
    }
    case 'transcription': {
      const hasMinimum = extras?.audioSeconds !== undefined && /groq/i.test(call.fact('provider') ?? '');
      return withExtras({
        inputAudio: extras?.inputAudio ?? input,
        audioSeconds: hasMinimum ? GROQ_MIN_SECONDS : undefined,
      });
    }
    default:
      return tokens;
  }
}

/** The classes of frameworks that run a model in the application's own process, or that use no model at all. */
const LOCAL_CLASS =
  /sentence.?transformer|cross.?encoder|flashrank|flagembedding|colbert|fastembed|onnx|ollama|llama.?cpp|gpt4all|hugging.?face(?!.{0,200}(inference|endpoint|hub|api))|^(mock|fake)|postprocessor\b|LongContextReorder/i;
const LOCAL_MODEL = /^(sentence-transformers\/|cross-encoder\/|xenova\/|all-minilm|all-mpnet|ms-marco-|\.{0,2}\/)/i;

/** Whether the application ran the model itself, so that nobody billed the call. */
export function runsLocally({ call, model = '' }: OtherCall): boolean {
  const provider = call.fact('provider');
  if (isSelfHosted(model, provider) || LOCAL_CLASS.test(provider ?? '')) return true;
  return (
    provider === undefined &&
    (LOCAL_MODEL.test(model) || call.spans.some(({ span }) => LOCAL_CLASS.test(span.name.slice(0, 200))))
  );
}
