import { isFields } from '../../lib/json.js';
import { readConversation } from '../../payloads/conversation.js';
import { readDocuments } from '../../payloads/documents.js';
import { unwrap } from '../../payloads/envelope.js';
import type { Message, Role } from '../../payloads/message.js';
import { asParts } from '../../payloads/parts.js';
import { noteCount } from '../../payloads/usage.js';
import type { Convention, Reader } from '../convention.js';
import { flattenedList } from '../flattened.js';
import { fieldsUnder, json, roleFrom, text, usageUnder } from '../readers.js';
import { genAi, operationRole } from './gen-ai.js';

const kind = roleFrom('traceloop.span.kind', { tool: 'tool', agent: 'agent' });
const output = json('traceloop.entity.output');
const ownUsage = usageUnder('llm.usage.');

function indexedMessages(prefix: string, fallbackRole: Role): Reader<Message[]> {
  const list = flattenedList(prefix);
  return (evidence) => readConversation(list(evidence)?.map(withRealContent), fallbackRole);
}

/** Content is always text here: absent content arrives as `null` or `""`, and Anthropic's blocks as JSON. */
function withRealContent(message: unknown): unknown {
  if (!isFields(message)) return message;
  const { content } = message;
  return { ...message, content: content === 'null' || content === '""' ? '' : (asParts(content) ?? content) };
}

/** OpenLLMetry (Traceloop): its wrappers, and the indexed messages that came before the GenAI conventions. */
export const openLlmetry: Convention = {
  marks: /^(traceloop\.|llm\.request\.type$|llm\.usage\.|gen_ai\.(prompt|completion)\.\d)/,
  content: /^(traceloop\.entity\.(in|out)put$|llm\.request\.functions\.)/,
  read: {
    role(evidence) {
      const requestType = evidence.attributes.text('llm.request.type');
      if (requestType) return operationRole(requestType);
      // A wrapper's kind is coarse: LangChain's tools are "task" spans that name their operation.
      const operation = genAi.read.role?.(evidence);
      return operation === undefined || operation === 'chain' ? kind(evidence) : operation;
    },
    input: json('traceloop.entity.input'),
    output,
    prompt: indexedMessages('gen_ai.prompt', 'user'),
    completion: indexedMessages('gen_ai.completion', 'assistant'),
    usage(evidence) {
      // A few counts never moved to `gen_ai.usage`.
      const usage = genAi.read.usage?.(evidence) ?? ownUsage(evidence);
      if (!usage) return undefined;
      for (const name of ['total_tokens', 'reasoning_tokens'])
        noteCount(usage, name, evidence.attributes.get(`llm.usage.${name}`));
      return usage;
    },
    finishReason: text('gen_ai.completion.0.finish_reason', 'llm.response.finish_reason'),
    toolName: text('gen_ai.tool.name', 'traceloop.entity.name'),
    documents(evidence) {
      // There is no kind for a retriever: it is a task, named after its class or its function.
      const found =
        /retriev/i.test(evidence.span.name) && kind(evidence) === 'chain' ? unwrap(output(evidence)) : undefined;
      return Array.isArray(found) ? readDocuments(found) : undefined;
    },
    metadata: fieldsUnder('traceloop.association.properties.'),
  },
};
