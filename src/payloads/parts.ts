import { asFields, asList, asText, dig, type Fields, isFields, structured, toText } from '../lib/json.js';
import { readBuiltInCall, readHostedRequest } from './hosted-tools.js';
import { readToolRequest, type ToolRequest } from './tool-call.js';

export interface ToolResult {
  readonly id: string | undefined;
  readonly name: string | undefined;
  readonly text: string;
  readonly failed: boolean;
}

/** One part of a message's content. A `pause` asks a person to approve a tool call. */
export type Part =
  | { readonly kind: 'text'; readonly text: string }
  | { readonly kind: 'request'; readonly request: ToolRequest; readonly result?: ToolResult | undefined }
  | { readonly kind: 'result'; readonly result: ToolResult }
  | { readonly kind: 'pause'; readonly request?: ToolRequest | undefined }
  | { readonly kind: 'other' };

const TEXT = /^(text|input_text|output_text|refusal)$/;
const REQUEST = /^(tool[_-]?(use|call)|function(_call)?|custom_tool_call)$/i;
const RESULT = /^(\w*tool[_-]?(result|return)|(server_)?tool_call_response|\w+_call_(output|result))$/i;
const HOSTED_REQUEST = /^((server|mcp)_tool_use|server_tool_call|builtin-tool-call|hosted_tool_call)$/;
const APPROVAL_REQUEST = /^(tool|mcp)[_-]approval[_-]request$/;
const APPROVAL_RESPONSE = /^(tool|mcp)[_-]approval[_-]response$/;
const NOT_TEXT = /^(reasoning|(redacted_)?thinking|(input_)?(image|audio|file)(_url)?|document|blob|uri)$/;
const NOT_TEXT_KEYS = [
  'reasoning',
  'reasoningContent',
  'media',
  'image',
  'document',
  'inlineData',
  'inline_data',
  'file_data',
  'cachePoint',
];

/** Returns undefined if the value is not a known kind of part. */
export function readPart(value: unknown): Part | undefined {
  if (typeof value === 'string') return { kind: 'text', text: value };
  if (!isFields(value)) return undefined;
  if (value.tool_call !== undefined) return request(value);
  const part = asFields(value.message_content) ?? value;
  const type = part.type ?? part.block_type;
  if (typeof type !== 'string') return readUntypedPart(part);
  if (TEXT.test(type)) {
    const text = part.text ?? part.content ?? part.refusal;
    return text == null ? { kind: 'other' } : { kind: 'text', text: toText(text) };
  }
  if (REQUEST.test(type)) return request(part);
  if (RESULT.test(type)) return result(part);
  if (HOSTED_REQUEST.test(type)) return { kind: 'request', request: readHostedRequest(part) };
  if (APPROVAL_REQUEST.test(type)) return { kind: 'pause', request: part.name ? readToolRequest(part) : undefined };
  if (APPROVAL_RESPONSE.test(type)) return { kind: 'other' };
  // The AI SDK's UI messages have the tool's name in the part's type.
  if (part.toolCallId && /^(tool-.|dynamic-tool$)/.test(type))
    return request({ toolName: type.slice('tool-'.length), ...part });
  if (type.endsWith('_call')) return builtInCall(part);
  return NOT_TEXT.test(type) ? { kind: 'other' } : readKeyedPart(part);
}

/** In Gemini, Bedrock and Genkit, a part has no `type`: the one key that it sets shows its kind. */
function readKeyedPart(part: Fields): Part | undefined {
  if (part.toolUse ?? part.functionCall ?? part.function_call ?? part.toolRequest ?? part['tool.name'])
    return request(part);
  const code = asFields(part.executableCode ?? part.executable_code);
  if (code)
    return { kind: 'request', request: { id: undefined, name: 'code_execution', arguments: code, isHosted: true } };
  const ran = asFields(part.codeExecutionResult ?? part.code_execution_result);
  if (ran) return result({ ...ran, is_error: /FAILED|EXCEEDED/.test(toText(ran.outcome)) });
  const response = asFields(
    part.toolResult ?? part.functionResponse ?? part.function_response ?? part.toolResponse ?? part.tool_call_result,
  );
  return response && result(response);
}

function readUntypedPart(part: Fields): Part | undefined {
  const keyed = readKeyedPart(part);
  if (keyed) return keyed;
  if (typeof part.text === 'string') {
    // Genkit appends retrieved documents to the user's message, as a part marked with its purpose.
    const isHidden = part.thought === true || dig(part, 'metadata', 'purpose') !== undefined;
    return isHidden ? { kind: 'other' } : { kind: 'text', text: part.text };
  }
  return NOT_TEXT_KEYS.some((key) => part[key] != null) ? { kind: 'other' } : undefined;
}

function request(part: Fields): Part {
  const found = readToolRequest(part);
  return found?.name ? { kind: 'request', request: found } : { kind: 'other' };
}

function builtInCall(item: Fields): Part {
  const { request, output, error } = readBuiltInCall(item);
  const outcome = {
    id: request.id,
    name: request.name,
    text: error ?? resultText(output),
    failed: error !== undefined,
  };
  return { kind: 'request', request, result: request.isHosted && outcome };
}

/** The AI SDK and Anthropic's hosted tools mark a failure in the type of the result. */
const FAILED_RESULT = /^error-(text|json)$|_tool_result_error$/;

function result(part: Fields): Part {
  const body = part.response ?? part.result ?? part.output ?? part.content ?? part.server_tool_call_response;
  // The AI SDK wraps a result as {type, value}.
  const wrapped = isFields(body) && /^(error-)?(text|json)$/.test(toText(body.type)) ? body : undefined;
  return {
    kind: 'result',
    result: {
      id: asText(
        part.call_id ??
          part.callId ??
          part.tool_use_id ??
          part.toolCallId ??
          part.tool_call_id ??
          part.toolUseId ??
          part.ref ??
          part.id ??
          dig(part, 'origin', 'id'),
      ),
      name: asText(part.name ?? part.toolName),
      text: resultText(wrapped ? (wrapped.value ?? wrapped.text) : body),
      failed: part.is_error === true || part.status === 'error' || FAILED_RESULT.test(toText(dig(body, 'type'))),
    },
  };
}

/** Returns a tool's result as text: the text of its parts, or else its JSON. */
export function resultText(body: unknown): string {
  const parts = asParts(body)?.map(readPart);
  return parts ? parts.flatMap((part) => (part?.kind === 'text' ? [part.text] : [])).join('\n') : toText(body ?? '');
}

/**
 * Returns the value as a list of parts, parsing JSON text if needed, or undefined if it is not one. The test is strict
 * because an answer may itself be a JSON list: a record that merely has a `text` field is not a part.
 */
export function asParts(value: unknown): readonly unknown[] | undefined {
  const list = asList(structured(value));
  const isPart = (item: unknown) =>
    isFields(item) &&
    readPart(item) !== undefined &&
    ((item.type ?? item.block_type) !== undefined ||
      item.text == null ||
      Object.keys(item).every((key) => item[key] === null || /^(text|thought.*)$/.test(key)));
  return list && list.length > 0 && list.every(isPart) ? list : undefined;
}
