import { stringifyJson } from '../../lib/exact-json.js';
import { asFields, asList, asText, dig, type Fields, isFields, structured, toText } from '../../lib/json.js';
import { type Format, statelessReader } from './format.js';
import { type PlainSpan, readTime, spansResult } from './plain-span.js';

/** LangSmith runs, flat or nested. They become the spans that its SDK sends in OpenTelemetry mode. */
export const langSmith: Format = {
  names: ['langsmith', 'langgraph'],
  matches: ({ run_type, id }) => typeof run_type === 'string' && id != null,
  createReader: statelessReader((run) => [spansResult(spansOf(run))]),
};

function spansOf(run: Fields, parent?: PlainSpan): PlainSpan[] {
  const { id, run_type, inputs, outputs, prompt_tokens, completion_tokens } = run;
  const metadata = asFields(dig(structured(run.extra), 'metadata')) ?? {};
  const parentId = run.parent_run_id ?? parent?.spanId;
  // Parent runs repeat the token counts of their children, so only model runs are counted.
  const usage = run_type === 'llm' && {
    prompt_tokens,
    completion_tokens,
    prompt_token_details: run.prompt_token_details,
    completion_token_details: run.completion_token_details,
  };
  const span: PlainSpan = {
    traceId: run.trace_id ?? parent?.traceId ?? (parentId == null ? id : undefined),
    spanId: id,
    parentId,
    name: run.name,
    start: readTime(run.start_time),
    end: readTime(run.end_time),
    attributes: {
      'langsmith.span.kind': run_type,
      'langsmith.span.tags': run.tags,
      'langsmith.usage_metadata': usage ? stringifyJson(usage) : undefined,
      ...Object.fromEntries(Object.entries(metadata).map(([key, value]) => [`langsmith.metadata.${key}`, value])),
      'gen_ai.prompt': inputs == null ? undefined : toText(inputs),
      'gen_ai.completion': outputs == null ? undefined : toText(outputs),
    },
    status: asText(run.error) && 'error',
    statusMessage: run.error,
  };
  return [span, ...(asList(run.child_runs) ?? []).filter(isFields).flatMap((child) => spansOf(child, span))];
}
