import { isFields } from '../../lib/json.js';
import { readDocuments } from '../../payloads/documents.js';
import { unwrap } from '../../payloads/envelope.js';
import { asParts } from '../../payloads/parts.js';
import { recordCount } from '../../payloads/usage.js';
import type { Convention } from '../convention.js';
import { flattenedMessages, flattenedReply } from '../flattened.js';
import { fieldsUnder, json, roleFrom, text, usageUnder } from '../readers.js';
import { genAi, operationRole, replyHints } from './gen-ai.js';

const kind = roleFrom('traceloop.span.kind', { tool: 'tool', agent: 'agent' });
const output = json('traceloop.entity.output');
const ownUsage = usageUnder('llm.usage.');

/** OpenLLMetry writes all content as text: absent content as `null` or `""`, and Anthropic's blocks as JSON. */
function withRealContent(message: unknown): unknown {
  if (!isFields(message)) return message;
  const { content } = message;
  return { ...message, content: content === 'null' || content === '""' ? '' : (asParts(content) ?? content) };
}

/** OpenLLMetry (Traceloop): its wrappers, and the indexed messages that came before the GenAI conventions. */
export const openLlmetry: Convention = {
  detect: /^(traceloop\.|llm\.request\.type$|llm\.usage\.|gen_ai\.(prompt|completion)\.\d)/,
  contentKeys: /^(traceloop\.entity\.(in|out)put$|llm\.request\.functions\.)/,
  read: {
    role(data) {
      const requestType = data.attributes.text('llm.request.type');
      if (requestType) return operationRole(requestType);
      if (data.attributes.has('tool.name') && data.attributes.has('traceloop.span.kind')) return 'tool';
      // The operation is more precise than the kind: LangChain's tools are "task" spans that name their operation.
      const operation = genAi.read.role?.(data);
      return operation === undefined || operation === 'chain' ? kind(data) : operation;
    },
    input: json('tool.arguments', 'traceloop.entity.input'),
    output,
    prompt: flattenedMessages('gen_ai.prompt', withRealContent, 'user'),
    completion: flattenedReply('gen_ai.completion', withRealContent, replyHints),
    usage(data) {
      // OpenLLMetry still writes these counts under `llm.usage`, not `gen_ai.usage`.
      const usage = genAi.read.usage?.(data) ?? ownUsage(data);
      if (!usage) return undefined;
      for (const name of ['total_tokens', 'reasoning_tokens'])
        recordCount(usage, name, data.attributes.get(`llm.usage.${name}`));
      return usage;
    },
    finishReason: text('gen_ai.completion.0.finish_reason', 'llm.response.finish_reason'),
    toolName: text('gen_ai.tool.name', 'traceloop.entity.name'),
    documents(data) {
      // OpenLLMetry has no retriever kind. A retriever is a task named after its class or function.
      const found = /retriev/i.test(data.span.name) && kind(data) === 'chain' ? unwrap(output(data)) : undefined;
      return Array.isArray(found) ? readDocuments(found) : undefined;
    },
    metadata: fieldsUnder('traceloop.association.properties.'),
  },
};
