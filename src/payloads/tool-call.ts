import { asFields, asText, isFields, structured } from '../lib/json.js';

/** A model's request to run a tool. */
export interface ToolRequest {
  readonly id: string | undefined;
  readonly name: string;
  /** Parsed if they are JSON, and undefined if none were recorded. */
  readonly arguments: unknown;
}

/** Reads a tool call in any provider's or framework's format. */
export function readToolRequest(value: unknown): ToolRequest | undefined {
  if (!isFields(value)) return undefined;
  const call =
    asFields(value.tool_call ?? value.toolUse ?? value.functionCall ?? value.function_call ?? value.toolRequest) ??
    value;
  const inner = asFields(call.function ?? call.custom) ?? call;
  const name =
    inner.name ?? call.name ?? call.toolName ?? call.tool_name ?? call['tool.name'] ?? call.tool ?? call.function;
  const given = inner.arguments ?? inner.args ?? inner.input ?? call.arguments ?? call['tool.args'];
  return {
    // `call_id` comes first: a Responses API item also has an `id`, but its result refers to `call_id`.
    id: asText(
      call.call_id ?? call.callId ?? call.toolCallId ?? call.toolUseId ?? call.tool_call_id ?? call.ref ?? call.id,
    ),
    name: asText(name) ?? '',
    arguments: typeof given === 'string' && given.trim() === '' ? {} : (structured(given) ?? undefined),
  };
}
