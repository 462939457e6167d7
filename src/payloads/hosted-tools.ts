import { asFields, asText, dig, type Fields, toText } from '../lib/json.js';
import { readToolRequest, type ToolRequest } from './tool-call.js';

// A hosted tool is one that the model's provider runs during a call, such as web search or a remote MCP server. No span
// records it, so the model's reply is the only evidence.

/** The built-in tools of OpenAI's Responses API that the application must run itself. */
const RUN_BY_APPLICATION = /^(computer|(local_)?shell|apply_patch)$/;

/** The fields of a Responses API item that are not the tool's arguments. */
const NOT_ARGUMENTS = /^(id|call_id|type|status|results?|outputs?|error|container_id|pending_safety_checks)$/;

/** Reads a Responses API item of the type `<tool>_call`. An item of a hosted tool holds its outcome too. */
export function readBuiltInCall(item: Fields): { request: ToolRequest; output: unknown; error: string | undefined } {
  const tool = toText(item.type).slice(0, -'_call'.length);
  const named = readToolRequest(item);
  const others = Object.entries(item).filter(([key, value]) => value !== null && !NOT_ARGUMENTS.test(key));
  const request = {
    // An MCP call that needed approval is identified by the request for it, which an earlier response made.
    id: asText(item.approval_request_id) ?? named?.id,
    name: asText(item.name) ?? tool,
    arguments: named?.arguments ?? asFields(item.action) ?? Object.fromEntries(others),
    ...(!RUN_BY_APPLICATION.test(tool) && { isHosted: true as const }),
  };
  const error = item.error ? toText(item.error) : item.status === 'failed' ? 'failed' : undefined;
  // An image's `result` is left out, because it is the image itself.
  return { request, output: item.output ?? item.outputs ?? item.results, error };
}

/** Reads a call in Anthropic's `server_tool_use` or `mcp_tool_use`, or in the GenAI conventions' `server_tool_call`. */
export function readHostedRequest(part: Fields): ToolRequest {
  const { id, name = '', arguments: given } = readToolRequest(part) ?? {};
  const { type, ...details } = asFields(part.server_tool_call) ?? {};
  // LangChain names every MCP call `remote_mcp`, and keeps the tool's own name beside it.
  const own = asText(dig(part, 'extras', 'tool_name')) ?? name;
  return { id, name: own || toText(type ?? ''), arguments: given ?? details.arguments ?? details, isHosted: true };
}
