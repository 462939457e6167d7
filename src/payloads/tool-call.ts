import { asFields, asText, countFields, type Fields, isFields, parseJson, structured } from '../lib/json.js';
import { memoize } from '../lib/memo.js';

/** A model's request to run a tool. */
export interface ToolRequest {
  readonly id: string | undefined;
  /** Empty if the name could not be read. */
  readonly name: string;
  /** Parsed if they are JSON, and undefined if none were recorded. */
  readonly arguments: unknown;
  /** Set if the model's provider ran the tool itself, during the call. */
  readonly isHosted?: true;
}

const NAME_KEY = /^((tool|function|fn|func|action)(name)?|name|method|api(name)?)$/;
const ARGUMENTS_KEY =
  /^(tool|function|fn|func|action|call|input)?(arguments|args|inputs?|param(eter)?s|kwargs)(json)?$/;

/** OpenAI and Anthropic give such ids to the calls that they run themselves. */
const HOSTED_ID = /^(ws|fs|ci|ig|mcp|srvtoolu|mcptoolu)_[a-zA-Z\d]+$/;

const plainKey = memoize((key) => key.toLowerCase().replace(/[^a-z]/g, ''));

/** Reads a tool call in any provider's or framework's format. */
export function readToolRequest(value: unknown): ToolRequest | undefined {
  if (!isFields(value)) return undefined;
  const call =
    asFields(value.tool_call ?? value.toolUse ?? value.functionCall ?? value.function_call ?? value.toolRequest) ??
    value;
  const inner = asFields(call.function ?? call.custom ?? call.Function ?? call.tool) ?? call;
  const name = asText(inner.name) ?? nameIn(inner) ?? nameIn(call);
  const written = inner.arguments ?? argumentsIn(inner) ?? argumentsIn(call);
  // Some instrumentation encodes arguments as JSON although they are JSON text already.
  const given = typeof written === 'string' && written.startsWith('"{') ? (parseJson(written) ?? written) : written;
  // `call_id` comes first: a Responses API item also has an `id`, but its result refers to `call_id`.
  const id = asText(
    call.call_id ?? call.callId ?? call.toolCallId ?? call.toolUseId ?? call.tool_call_id ?? call.ref ?? call.id,
  );
  const isHosted =
    call.providerExecuted === true ||
    call.builtin === true ||
    call.type === 'server_tool_use' ||
    HOSTED_ID.test(id ?? '');
  const request = {
    id,
    name: name ?? '',
    arguments: typeof given === 'string' && given.trim() === '' ? {} : (structured(given) ?? undefined),
  };
  // The AI SDK puts `mcp.` before the name of a tool that OpenAI runs on an MCP server.
  return isHosted ? { ...request, name: request.name.replace(/^mcp\./, ''), isHosted } : request;
}

function nameIn(call: Fields): string | undefined {
  for (const key in call) if (NAME_KEY.test(plainKey(key)) && asText(call[key])) return asText(call[key]);
  return undefined;
}

/** Prefers a key that has content, because Python's `{args: [], kwargs: {…}}` has two that match. */
function argumentsIn(call: Fields): unknown {
  let found: unknown;
  for (const key in call) {
    if (!ARGUMENTS_KEY.test(plainKey(key))) continue;
    if (hasArguments({ arguments: call[key] })) return call[key];
    if (!isFields(found)) found = call[key] ?? found;
  }
  return found;
}

/** Streaming instrumentation often records `{}` for arguments that had not arrived yet. */
export function hasArguments({ arguments: given }: { readonly arguments: unknown }): boolean {
  return given != null && (typeof given !== 'object' || countFields(given) > 0);
}

/** Returns the value of a call's only argument. Some SDKs record just this value, without the argument's name. */
export function loneArgument({ arguments: given }: Pick<ToolRequest, 'arguments'>): unknown {
  return isFields(given) && countFields(given) === 1 ? Object.values(given)[0] : undefined;
}
