import { dollars } from '../component/settings.js';
import type { FieldSource, Provenance } from '../model/provenance.js';
import { type Analysis, contextSources } from './analysis.js';
import type { SpanFacts } from './convention.js';
import type { Charge } from './cost.js';
import { identitySources } from './identity.js';
import { keysOfFact } from './keys-read.js';
import { ModelCall } from './model-call.js';
import type { Observation } from './observation.js';
import type { FoundText } from './text-values.js';
import type { ToolUse } from './tool-calls.js';
import { findUnreadKeys } from './unread-keys.js';

/** A field that sums or lists many spans shows this many of them. */
const MAX_SOURCES_PER_FIELD = 10;

const firstOf = <Item>(items: readonly Item[]) => items.slice(0, MAX_SOURCES_PER_FIELD);

const hasGap = ({ lacksUsage, lacksPrice }: Charge) => lacksUsage || lacksPrice;

/** Finds the span and attributes that gave each field of a row. Only `explain` needs this, so it need not be quick. */
export function findProvenance(analysis: Analysis): Provenance {
  const { branch, facts, calls, tools, question, answer, cost } = analysis;
  const firstOfModel = [...new Map(calls.toReversed().map((call) => [call.model, call])).values()].reverse();
  const sources = [
    question && textSource('input', 'prompt', question),
    answer && textSource('output', 'completion', answer),
    ...firstOf(tools.resumed).map((use) => toolSource('resumed_tool_calls', use)),
    ...firstOf(tools.uses).map((use) => toolSource('tool_calls', use)),
    ...firstOf(contextSources(branch)).map((span) => sourceOf('context', span, ['documents', 'output'])),
    ...firstOf(firstOfModel).map(modelSource),
    // The charges that make the cost a lower bound are the ones that a person needs to see.
    ...firstOf(analysis.charges.toSorted((a, b) => Number(hasGap(b)) - Number(hasGap(a)))).flatMap(chargeSources),
    ...identitySources(branch.observations, facts.matcher.settings.fields, facts.identity).map(({ field, span, key }) =>
      at(field, span, [key]),
    ),
  ];
  const isWhole = question && answer && calls.length > 0 && cost.usage && cost.models.length > 0 && !tools.hasGap;
  return { sources: sources.filter((source) => source != null), unread: isWhole ? [] : findUnreadKeys(analysis) };
}

function at(field: string, { span }: Observation, attributes: readonly string[], note?: string): FieldSource {
  return { field, span_id: span.spanId, span_name: span.name, attributes, note };
}

/** Names the attributes of the first of `facts` that the span has. */
function sourceOf(field: string, span: Observation, facts: readonly (keyof SpanFacts)[], note?: string): FieldSource {
  const fact = facts.find((each) => span.fact(each) !== undefined);
  return at(field, span, fact ? keysOfFact(span, fact) : [], note);
}

function textSource(side: 'input' | 'output', messages: 'prompt' | 'completion', { source, key }: FoundText) {
  if (source instanceof ModelCall) return messageSource(side, source, messages);
  return key === undefined
    ? sourceOf(side, source, [side, messages])
    : at(side, source, [key], 'set in normalize.fields');
}

/** A call's messages come from its fullest span: from a list of messages, or else from the raw request or response. */
function messageSource(field: string, call: ModelCall, messages: 'prompt' | 'completion', note?: string): FieldSource {
  const span = call.spans.find((each) => each[messages] === call[messages]) ?? call.outermost;
  const raw = messages === 'prompt' ? 'input' : 'output';
  return sourceOf(field, span, [span[messages] === span.fact(messages) ? messages : raw], note);
}

function toolSource(field: string, { call, askedBy, ranIn }: ToolUse): FieldSource | undefined {
  if (askedBy?.requests.some(({ name }) => name === call.name))
    return messageSource(field, askedBy, 'completion', call.name);
  if (ranIn) return sourceOf(field, ranIn, ['input', 'prompt', 'toolName'], call.name);
  return askedBy && at(field, askedBy.outermost, [], `${call.name}, from a later copy of the conversation`);
}

function modelSource({ model, spans }: ModelCall): FieldSource | undefined {
  for (const span of spans) {
    const fact = (['responseModel', 'model', 'requestModel'] as const).find((each) => span.fact(each) === model);
    if (model !== undefined && (fact || span.response.model === model || span.requestModel === model))
      return sourceOf('models', span, [fact ?? (span.response.model === model ? 'output' : 'input')], model);
  }
  return undefined;
}

function chargeSources({ call, isTotal, nanodollars, basis }: Charge): FieldSource[] {
  const span = call.spans.find(({ tokens }) => tokens);
  const amount = nanodollars === undefined ? '' : `${dollars(nanodollars / 1e9)}, `;
  return [
    ...(span ? [sourceOf('usage', span, ['usage', 'output'], isTotal ? "a parent span's total" : undefined)] : []),
    at('cost_usd', span ?? call.outermost, [], amount + basis),
  ];
}
