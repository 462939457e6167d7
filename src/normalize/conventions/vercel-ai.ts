import { asFields, asList, dig, structured } from '../../lib/json.js';
import { memoize } from '../../lib/memo.js';
import { keyFinder } from '../../model/key-lists.js';
import type { SpanRole } from '../../model/row.js';
import { readConversation } from '../../payloads/conversation.js';
import { readMessage } from '../../payloads/message.js';
import { readUsage, withProviderUsage } from '../../payloads/usage.js';
import type { Convention } from '../convention.js';
import { fieldsUnder, json, roleBy, text, usageUnder, value } from '../readers.js';

const OPERATIONS: readonly (readonly [RegExp, SpanRole])[] = [
  [/\.do(Generate|Stream)$/, 'llm'],
  [/^ai\.embed/, 'embedding'],
  [/^ai\.toolCall$/, 'tool'],
  [/^ai\.(generate|stream)/, 'agent'],
];

const operationRole = memoize((name) => OPERATIONS.find(([pattern]) => pattern.test(name))?.[1] ?? 'chain', 256);
const tokenDetails = keyFinder((key) => key.startsWith('ai.usage.inputTokenDetails.') || undefined);
const usage = usageUnder('ai.usage.', 'gen_ai.usage.');
const providerMetadata = value('ai.response.providerMetadata');
const call = value('ai.prompt');
const promptMessages = value('ai.prompt.messages');

/** The Vercel AI SDK up to version 6. Version 7 follows the GenAI conventions, and keeps only its context keys. */
export const vercelAi: Convention = {
  detect: /^ai\.(operationId$|telemetry\.|usage\.|settings\.context\.)/,
  contentKeys:
    /^ai\.(prompt|schema|values?$|embeddings?$|toolCall\.(args|result|input|output)|(response|result)\.(text|object|toolCalls|reasoning|providerMetadata))/,
  read: {
    role: roleBy('ai.operationId', operationRole),
    input: json('ai.toolCall.args', 'ai.toolCall.input'),
    output: json('ai.toolCall.result', 'ai.toolCall.output'),
    prompt(data) {
      const given = asFields(call(data));
      const messages = promptMessages(data) ?? given?.messages ?? given?.prompt;
      return messages === undefined ? undefined : readConversation({ system: given?.system, messages });
    },
    completion({ attributes }) {
      const content = attributes.text('ai.response.text', 'ai.response.object', 'ai.result.text', 'ai.result.object');
      const toolCalls = asList(structured(attributes.text('ai.response.toolCalls', 'ai.result.toolCalls')));
      return (content ?? toolCalls) === undefined ? undefined : readMessage({ content, toolCalls }, 'assistant');
    },
    usage(data) {
      const recorded = usage(data);
      if (!recorded) return undefined;
      // Cache writes by lifetime, and audio and image tokens, are only in the provider metadata.
      const { anthropic, bedrock, openai, google, vertex } = asFields(providerMetadata(data)) ?? {};
      const raw = readUsage(dig(anthropic, 'usage') ?? dig(google ?? vertex, 'usageMetadata'));
      if (tokenDetails(data.attributes.keys).length > 0) return withProviderUsage(recorded, raw);
      // Before version 6, the SDK copies the provider's counts unchanged, and some are only in the provider metadata.
      const cacheOutsideInput = /anthropic|bedrock/.test(data.attributes.text('ai.model.provider') ?? '');
      const details = { ...asFields(openai), ...asFields(anthropic), ...asFields(dig(bedrock, 'usage')) };
      const provider = raw ?? readUsage({ ...details, inputTokens: recorded.input, outputTokens: recorded.output });
      return withProviderUsage({ ...recorded, cacheOutsideInput }, provider);
    },
    requestModel: text('ai.model.id'),
    responseModel: text('ai.response.model'),
    provider: text('ai.model.provider'),
    responseId: text('ai.response.id'),
    finishReason: text('ai.response.finishReason'),
    toolName: text('ai.toolCall.name'),
    toolCallId: text('ai.toolCall.id'),
    metadata: fieldsUnder('ai.telemetry.metadata.', 'ai.settings.context.'),
  },
};
