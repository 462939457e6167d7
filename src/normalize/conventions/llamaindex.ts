import { asFields, asText, dig, structured } from '../../lib/json.js';
import { readConversation } from '../../payloads/conversation.js';
import { parsePythonObject } from '../../payloads/python-literal.js';
import type { Convention, SpanData } from '../convention.js';
import { flattenedObject } from '../flattened.js';

const response = flattenedObject('response');

const event = ({ events }: SpanData, name: RegExp) => events.find((each) => name.test(each.name))?.attributes;
const started = (data: SpanData) => event(data, /^LLM(Chat|Completion)StartEvent$/);
const ended = (data: SpanData) => event(data, /^LLM(Chat|Completion)EndEvent$/);

/** A tool's span has only the workflow's event that led to it, as a Python `repr` that is cut at 200 characters. */
function toolCall({ span, attributes }: SpanData) {
  if (!/Tool\.a?call$/.test(span.name)) return undefined;
  const summary = attributes.text('llamaindex.step.input_summary') ?? '';
  return asFields(parsePythonObject(summary)) ?? { tool_name: /^ToolCall\(tool_name='([^']+)'/.exec(summary)?.[1] };
}

/** LlamaIndex's own exporter for Python, which writes each of its instrumentation events as a span event. */
export const llamaIndex: Convention = {
  detect: /^llamaindex\.opentelemetry\./,
  contentKeys: /^llamaindex\.step\.input_summary$/,
  read: {
    role: (data) => (started(data) ? 'llm' : toolCall(data) ? 'tool' : undefined),
    input: (data) => toolCall(data)?.tool_kwargs ?? started(data)?.get('prompt'),
    output(data) {
      const attributes = ended(data);
      return attributes && response({ ...data, attributes });
    },
    prompt: (data) => readConversation(structured(started(data)?.get('messages'))),
    requestModel: (data) => started(data)?.text('model_dict.model_name', 'model_dict.model'),
    toolName: (data) => asText(toolCall(data)?.tool_name),
    toolCallId: (data) => asText(dig(toolCall(data), 'tool_id')),
  },
};
