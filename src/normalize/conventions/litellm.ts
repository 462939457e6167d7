import type { Fields } from '../../lib/json.js';
import { keyFinder } from '../../model/key-lists.js';
import { readConversation } from '../../payloads/conversation.js';
import { fromPython } from '../../payloads/python-literal.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention, SpanData } from '../convention.js';
import { text } from '../readers.js';

/** Each call has a child span with the raw request and response, as Python literals in `llm.<provider>.<field>`. */
const RAW_REQUEST = /^llm\.(?!request\.|response\.)\w+\.(messages|contents|system|input|instructions)$/;
const RAW_RESPONSE =
  /^llm\.(?!request\.|response\.)\w+\.(choices|candidates|content|role|output|usage|usageMetadata|model|modelVersion|id)$/;

function rawFields(pattern: RegExp): (data: SpanData) => Fields | undefined {
  const find = keyFinder((key) => pattern.exec(key)?.[1]);
  return ({ attributes }) => {
    const found = find(attributes.keys).map(({ index, meaning }) => [meaning, fromPython(attributes.at(index))]);
    return found.length > 0 ? Object.fromEntries(found) : undefined;
  };
}

const rawResponse = rawFields(RAW_RESPONSE);

/** LiteLLM's own callbacks, which add these keys to whichever convention they write. */
export const liteLlm: Convention = {
  detect: /^(llm\.\w+\.(choices|candidates|usage|usageMetadata)|llm\.response\.model|metadata\.usage_object)$/,
  contentKeys: /^llm\.\w+\.(messages|contents|system|input|instructions|tools|choices|candidates|content|output)$/,
  read: {
    role(data) {
      // When LiteLLM writes OpenInference, it labels a model call that offers tools as a tool span.
      const isChat = /completion|responses|messages/.test(data.attributes.text('llm.request.type') ?? '');
      return isChat || readConversation(rawResponse(data)) ? 'llm' : undefined;
    },
    input: rawFields(RAW_REQUEST),
    output: rawResponse,
    usage: ({ attributes }) => readUsage(fromPython(attributes.get('metadata.usage_object'))),
    responseModel: text('llm.response.model'),
  },
};
