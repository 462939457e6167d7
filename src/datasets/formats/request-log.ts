import { asFields, asList, asNumber, dig, type Fields, structured } from '../../lib/json.js';
import { type Format, statelessReader } from './format.js';
import { isRequest, isResponse, recordOfCall } from './model-call.js';

const REQUEST_KEYS = ['request', 'request_body', 'body', 'params', 'kwargs'];
const RESPONSE_KEYS = ['response', 'response_body', 'completion'];
/** Request and response fields that `recordOfCall` converts, so they are not copied as they are. */
const CONSUMED_KEYS =
  /^(messages|system|instructions|input|prompt|output|choices|content|role|model|usage|error|created(_at)?)$/;
/** A log's other fields are copied into the row's metadata, except these, which may hold credentials. */
const SECRET = /headers|authorization|api[_-]?key/i;

/** Finds the first key whose value passes `isBody`, either itself or through its `body` or `json` field. */
function bodyUnder(record: Fields, keys: readonly string[], isBody: (value: unknown) => boolean) {
  for (const key of keys) {
    const held = structured(record[key]);
    const inner = structured(asFields(held)?.body ?? asFields(held)?.json);
    const body = [held, inner].find(isBody);
    if (body) return { key, body: asFields(body) };
  }
  return undefined;
}

/** Whether a request was logged together with the model's reply. That tells it from a row that has `messages`. */
function hasReply(record: Fields): boolean {
  if (dig(record.response, 'role') === 'assistant') return true;
  return 'system' in record && dig(asList(record.messages)?.at(-1), 'role') === 'assistant' && !('output' in record);
}

/** Logged calls to OpenAI (Chat Completions, Responses) or Anthropic. Request and response may be one object. */
export const requestLog: Format = {
  names: ['openai', 'anthropic'],
  matches: (record, isRequested) =>
    isResponse(record) ||
    (isRequest(record) && (isRequested || hasReply(record))) ||
    (bodyUnder(record, REQUEST_KEYS, isRequest) ?? bodyUnder(record, RESPONSE_KEYS, isResponse)) !== undefined,
  createReader: statelessReader((record) => {
    const request = bodyUnder(record, REQUEST_KEYS, isRequest);
    const response = bodyUnder(record, RESPONSE_KEYS, isResponse);
    const given = structured(record.response);
    const status = asNumber(asFields(given)?.status_code ?? asFields(given)?.status ?? record.status_code) ?? 200;
    const call = recordOfCall({
      request: request?.body ?? (isRequest(record) ? record : questionIn(record)),
      response: response?.body ?? (isResponse(record) ? record : (given ?? record.output)),
      error: record.error || (status >= 400 ? `HTTP ${status}` : undefined),
    });
    const others = Object.entries(record).filter(
      ([key]) =>
        ![request?.key, response?.key, 'response'].includes(key) && !CONSUMED_KEYS.test(key) && !SECRET.test(key),
    );
    const { usage = record.usage, model = record.model, context, ...rest } = call;
    const known = Object.entries({ ...rest, usage, model }).filter(([, value]) => value !== undefined);
    // The log's own fields, such as its time or documents, take priority over those derived from the call.
    return [{ row: { context, ...Object.fromEntries(known), ...Object.fromEntries(others) } }];
  }),
};

function questionIn({ input, prompt, system }: Fields): Fields | undefined {
  return (input ?? prompt) == null ? undefined : { system, messages: input ?? prompt };
}
