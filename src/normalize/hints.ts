import { fieldEntries, type UnreadAttribute } from '../model/provenance.js';
import type { Row } from '../model/row.js';
import { describeCatalogue } from '../pricing/catalogue-file.js';

/** For each instrumentation scope, how to turn on the recording of prompts and answers. */
const CONTENT_SETTINGS: readonly (readonly [RegExp, string])[] = [
  [/openinference/, 'unset OPENINFERENCE_HIDE_INPUTS and OPENINFERENCE_HIDE_OUTPUTS'],
  [/traceloop/, 'set TRACELOOP_TRACE_CONTENT=true'],
  [/^(ai|gen_ai)$/, "set recordInputs and recordOutputs to true in the AI SDK's telemetry options"],
  [/^pydantic-ai/, "set include_content=True in Pydantic AI's InstrumentationSettings"],
  [/^gcp\.vertex\.agent/, 'set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true'],
  [/^langsmith/, 'unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS'],
  [
    /^langfuse/,
    'give each observation an input and an output, or set LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED=true',
  ],
];
const STANDARD_SETTING =
  'set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true (with OpenLLMetry, TRACELOOP_TRACE_CONTENT=true), ' +
  'and if the instrumentation writes content as log records, export logs here too';

/** Returns advice on what the user can change so that rows like this one are complete. */
export function hintsFor(
  { flags, llm_calls, models, spans, trace_id }: Row,
  unread: readonly UnreadAttribute[],
  mask: (name: string) => string,
): [topic: string, message: string][] {
  const hints: [string, string][] = [];
  if (flags.includes('no_content') && llm_calls > 0) {
    const known = CONTENT_SETTINGS.find(([scope]) => spans.some(({ origin }) => scope.test(origin.scope)));
    const setting = known?.[1] ?? STANDARD_SETTING;
    hints.push([
      'no_content',
      `Trace ${trace_id} has no prompts or answers: content capture seems to be off. In the agent, ${setting}`,
    ]);
  }
  // Any program may have an attribute named like an input, so a trace with no GenAI span needs a second sign.
  const isLlmWork = flags.includes('unread_content') || unread.some(({ field }) => /^model$|_tokens$/.test(field));
  if (isLlmWork && unread.length > 0) {
    const entries = fieldEntries(unread.map((each) => ({ ...each, key: mask(each.key) })))
      .join(', ')
      .slice(0, 1000);
    hints.push([
      'unread_content',
      `Trace ${trace_id} has attributes that evalcol does not know. To read them, check these and add them under processors.normalize.fields: { ${entries} }`,
    ]);
  }
  if (flags.includes('unpriced_model')) {
    const names = JSON.stringify(models.map(mask)).slice(0, 300);
    hints.push([
      'unpriced_model',
      `Trace ${trace_id} used a model with no known price (one of ${names}), or an embedding model, service tier or provider's tool with none, in ${describeCatalogue()}. Run "evalcol prices update", or add it to prices, or to normalize's model_aliases`,
    ]);
  }
  if (flags.includes('truncated')) {
    hints.push([
      'truncated',
      `Trace ${trace_id} lost content to a limit. In the agent, raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT or OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT`,
    ]);
  }
  return hints;
}
