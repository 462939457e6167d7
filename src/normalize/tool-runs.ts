import { asFields, asText, dig, isFields, sameJson, structured } from '../lib/json.js';
import { readToolArguments, unwrap } from '../payloads/envelope.js';
import { type Message, readMessage } from '../payloads/message.js';
import type { ToolRequest } from '../payloads/tool-call.js';
import { isPause } from './control-flow.js';
import type { Observation } from './observation.js';
import { type Branch, bySpanTime, overlap, sorted } from './tree.js';

/** One execution of a tool, as recorded by its span. */
export interface ToolRun extends ToolRequest {
  readonly observation: Observation;
  /** False when no tool name was recorded, so that `name` comes from the span's name. */
  readonly isNamed: boolean;
  readonly result: unknown;
  readonly error: string | undefined;
}

/** How many earlier runs are searched for a duplicate span. */
const MAX_NEIGHBOURS = 128;

/** Returns the branch's tool runs in time order, with duplicate spans merged. */
export function findToolRuns({ observations }: Branch): ToolRun[] {
  const runs: ToolRun[] = [];
  const spans = observations.filter(({ role }) => role === 'tool');
  for (const span of sorted(spans, bySpanTime)) {
    const run = readToolRun(span);
    const index = indexOfDuplicate(run, runs);
    if (index === undefined) runs.push(run);
    else runs[index] = merge(runs[index] as ToolRun, run);
  }
  return runs;
}

function merge(first: ToolRun, duplicate: ToolRun): ToolRun {
  return {
    ...first,
    id: first.id ?? duplicate.id,
    arguments: isFields(first.arguments) ? first.arguments : (duplicate.arguments ?? first.arguments),
    result: first.result ?? duplicate.result,
    error: first.error ?? duplicate.error,
  };
}

function indexOfDuplicate(run: ToolRun, earlier: readonly ToolRun[]): number | undefined {
  for (let index = earlier.length - 1; index >= Math.max(0, earlier.length - MAX_NEIGHBOURS); index--)
    if (areDuplicates(earlier[index] as ToolRun, run)) return index;
  return undefined;
}

/** TanStack AI records a tool's arguments, and also its result, as the content of one message from the tool. */
function soleResult(messages: readonly Message[] | undefined): unknown {
  return messages?.length === 1 && messages[0]?.role === 'tool' ? structured(messages[0].text || undefined) : undefined;
}

function withoutToolMessage(value: unknown): unknown {
  const isWrapped = Array.isArray(value) && value.length === 1 && dig(value, 0, 'role') === 'tool';
  return isWrapped ? soleResult(readMessage(value[0])) : value;
}

function readToolRun(observation: Observation): ToolRun {
  const input = withoutToolMessage(observation.fact('input') ?? soleResult(observation.fact('prompt')));
  const recorded = withoutToolMessage(observation.fact('output') ?? soleResult(observation.fact('completion')));
  // LlamaIndex returns a record of the call, with the tool's own result in it.
  const record = asFields(dig(recorded, 'tool_output') ?? recorded);
  const output = record && 'raw_output' in record ? structured(record.raw_output) : recorded;
  // LangChain's tools return a message that holds the tool's real name and the call's id.
  const returned = unwrap(output);
  const fields = asFields(returned);
  const callId = fields?.tool_call_id ?? asFields(fields?.kwargs)?.tool_call_id ?? asFields(fields?.data)?.tool_call_id;
  const message = callId === undefined ? undefined : readMessage(returned)?.[0]?.result;
  const name = message?.name ?? observation.fact('toolName');
  // A tool that was stopped for approval has no result, whatever its span says.
  const result = isPause(observation.controlFlowException) ? undefined : message ? structured(message.text) : output;
  const messageError = message?.failed ? message.text || 'error' : undefined;
  const resultError =
    asFields(result)?.isError === true || (output !== recorded && record?.is_error === true)
      ? 'the tool reported an error'
      : undefined;
  return {
    observation,
    id: observation.fact('toolCallId') ?? message?.id ?? asText(asFields(asFields(input)?.kwargs)?.tool_call_id),
    name: name ?? observation.span.name.replace(/^(execute_tool |tool[.: ] ?)|\.(__call__|tool)$/gi, ''),
    isNamed: name !== undefined,
    arguments: readToolArguments(input),
    result,
    error: observation.failure ?? messageError ?? resultError,
  };
}

function areDuplicates(a: ToolRun, b: ToolRun): boolean {
  const x = a.observation;
  const y = b.observation;
  const nested = x.contains(y) || y.contains(x);
  if (!nested && (x.span.origin.scope === y.span.origin.scope || !overlap(x.span, y.span))) return false;
  if (a.id && b.id) return a.id === b.id;
  // A single value or a list of positional arguments cannot be compared with named arguments.
  const comparable = [a, b].every((run) => isFields(run.arguments) && !('args' in run.arguments));
  return a.name === b.name && (!comparable || sameJson(a.arguments, b.arguments));
}
