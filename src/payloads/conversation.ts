import { asFields, asList, dig, type Fields, isFields, structured } from '../lib/json.js';
import {
  isEmpty,
  joinChunks,
  type Message,
  type MessageRole,
  readContent,
  readMessage,
  readRole,
  textMessage,
} from './message.js';
import { parsePythonObject } from './python-literal.js';

/**
 * Finds the messages in a list, a single message, a graph's state, or a provider's whole request or response. Returns
 * undefined if there are none. Pass `fallbackRole` only for a value that is known to hold messages.
 */
export function readConversation(value: unknown, fallbackRole?: MessageRole): Message[] | undefined {
  const parsed = structured(value);
  if (Array.isArray(parsed)) return readMessage(parsed) ?? readStream(parsed) ?? readList(parsed, fallbackRole);
  if (!isFields(parsed)) return undefined;
  return readMessage(parsed) ?? readResponse(parsed) ?? readRequest(parsed) ?? readMessage(parsed, fallbackRole);
}

/** Whether a value is one chunk of a streamed reply from OpenAI's chat API, and so not the whole reply. */
export function isChunk(value: unknown): boolean {
  return dig(value, 'choices', 0, 'delta') !== undefined && dig(value, 'choices', 0, 'message') === undefined;
}

/** Reads the text and whole tool calls of a list of streamed responses, from OpenAI's chat API or from Gemini. */
function readStream(chunks: readonly unknown[]): Message[] | undefined {
  if (!isChunk(chunks[0]) && dig(chunks[0], 'candidates') === undefined) return undefined;
  const joined = joinChunks(chunks.flatMap((chunk) => (isFields(chunk) && readResponse(chunk)) || []));
  // OpenAI sends a call's name first and its arguments in pieces, so the arguments are left to other evidence.
  return joined.map((message) => ({ ...message, requests: message.requests.filter(({ name }) => name !== '') }));
}

function readList(items: readonly unknown[], fallbackRole: MessageRole | undefined): Message[] | undefined {
  let messages: Message[] | undefined;
  let requested: ReadonlySet<string> | undefined;
  /** Langfuse's LangChain handler writes a tool's name where its role belongs. */
  const withToolRole = (message: unknown): unknown => {
    if (!isFields(message) || typeof message.role !== 'string' || readRole(message.role)) return message;
    requested ??= new Set(messages?.findLast(({ role }) => role !== 'tool')?.requests.map(({ name }) => name));
    return requested.has(message.role) ? { ...message, role: 'tool', name: message.role } : message;
  };
  for (const item of items) {
    // LangChain nests one list per prompt. OpenInference and the `gen_ai.choice` event wrap each message.
    const read = Array.isArray(item)
      ? readConversation(item, fallbackRole)
      : readMessage(withToolRole(asFields(asFields(item)?.message) ?? structured(item)), fallbackRole);
    if (!read) continue;
    if (!messages) messages = read;
    else for (const message of read) messages.push(message);
    if (read.some(({ role }) => role !== 'tool')) requested = undefined;
  }
  return messages;
}

function readResponse(response: Fields): Message[] | undefined {
  // Genkit's candidates are shaped like OpenAI's choices.
  const candidate = dig(response, 'candidates', 0, 'message') && dig(response, 'candidates', 0);
  const choice =
    dig(response, 'choices', 0) ?? candidate ?? dig(response, 'generations', 0, 0) ?? dig(response, 'generations', 0);
  if (isFields(choice)) {
    return readMessage(choice.message ?? choice.delta, 'assistant') ?? readContent('assistant', choice.text);
  }
  const gemini = dig(response, 'candidates', 0, 'content') ?? response.content;
  if (Array.isArray(dig(gemini, 'parts'))) return readMessage(gemini, 'assistant');
  if (Array.isArray(response.output)) return readList(response.output, undefined);
  // Haystack returns one reply for each choice.
  const reply = dig(response, 'replies', 0);
  if (reply !== undefined)
    return (
      readMessage(reply) ??
      (typeof reply === 'string' && !parsePythonObject(reply) ? readContent('assistant', reply) : undefined)
    );
  return readMessage(dig(response, 'output', 'message') ?? response.message);
}

function readRequest(request: Fields): Message[] | undefined {
  const given = request.messages ?? request.contents ?? dig(request, 'kwargs', 'messages');
  // `input` and `prompt` are common keys, so they count as a prompt only beside a model or instructions.
  const system =
    request.system ??
    request.instructions ??
    request.systemInstruction ??
    dig(request, 'config', 'system_instruction') ??
    dig(request, 'config', 'systemInstruction');
  const list = given ?? ((request.model ?? system) === undefined ? undefined : (request.input ?? request.prompt));
  const messages = typeof list === 'string' ? [textMessage('user', list)] : readGiven(list, list === request.contents);
  return messages && withSystem(system, messages);
}

/** In Gemini's `contents`, bare text and messages with no role are the user's. */
function readGiven(list: unknown, isGemini: boolean): Message[] | undefined {
  if (!isGemini) return readConversation(list);
  const items = asList(list)?.map((item) => (typeof item === 'string' ? ['user', item] : item));
  return readConversation(items ?? list, 'user');
}

/** Prepends separately recorded system instructions, unless the messages already start with a system message. */
export function withSystem(instructions: unknown, messages: Message[]): Message[] {
  if (instructions == null || messages[0]?.role === 'system') return messages;
  const system = readContent('system', dig(instructions, 'parts') ?? instructions).filter((each) => !isEmpty(each));
  return [...system, ...messages];
}

/** Returns the user's last text. Tool results do not count, although some providers give them the user's role. */
export function lastUserText(messages: readonly Message[]): string | undefined {
  const last = messages.findLast((message) => message.role === 'user' && message.text !== '');
  return last?.typed ?? last?.text;
}

export function sinceLastUser(messages: readonly Message[]): readonly Message[] {
  return messages.slice(messages.findLastIndex(({ role }) => role === 'user') + 1);
}

/** Returns the assistant's closing text, or undefined if the messages end with a tool call or another role. */
export function finalAnswer(messages: readonly Message[]): string | undefined {
  for (let at = messages.length - 1; at >= 0; at--) {
    const message = messages[at] as Message;
    if (message.role !== 'assistant' || message.requests.some(({ isHosted }) => !isHosted)) break;
    if (message.text !== '') return message.text;
  }
  return undefined;
}
