import { asText, dig, isFields } from '../../lib/json.js';
import type { Convention, FactReader, SpanData } from '../convention.js';
import { value } from '../readers.js';

/** ADK sets both the tool keys and the model keys on every span, with `{}` in those that do not apply. */
function toolOrModel(toolKey: string, modelKey: string): FactReader<unknown> {
  const ofTool = value(toolKey);
  const ofModel = value(modelKey);
  return (data) => {
    const found = ofModel(data);
    return isFields(found) && Object.keys(found).length === 0 ? ofTool(data) : (found ?? ofTool(data));
  };
}

const response = toolOrModel('gcp.vertex.agent.tool_response', 'gcp.vertex.agent.llm_response');
/** Under OpenInference, a tool's output is the whole `{id, name, response}` that the model is sent. */
const functionResponse = value('output.value');
const toolResponse = value('gen_ai.tool.call.result', 'gcp.vertex.agent.tool_response', 'output.value');

/** ADK writes a model span's attributes when the response arrives, and for JavaScript it records no failure. */
const isUnanswered = ({ span }: SpanData) =>
  span.name === 'call_llm' && !span.attributes.keys.some((key) => /^(gen_ai|gcp|openinference)\./.test(key));

/** Google's Agent Development Kit. */
export const googleAdk: Convention = {
  detect: /^gcp\.vertex\.agent(\.|$)/,
  contentKeys: /^gcp\.vertex\.agent\.(llm_request|llm_response|tool_call_args|tool_response|data)$/,
  read: {
    // After parallel tools, ADK adds a span for their merged results. That span is not a tool call.
    role: (data) =>
      data.attributes.text('gen_ai.tool.name')?.startsWith('(merged')
        ? 'chain'
        : isUnanswered(data)
          ? 'llm'
          : undefined,
    errorMessage(data) {
      if (isUnanswered(data)) return 'the call ended with no response';
      // A tool that awaits a person's confirmation, or was refused it, returns an error in place of a result.
      const error =
        data.role === 'tool'
          ? asText(dig(toolResponse(data), 'error') ?? dig(toolResponse(data), 'response', 'error'))
          : undefined;
      return error?.startsWith('This tool call ') ? error : undefined;
    },
    input: toolOrModel('gcp.vertex.agent.tool_call_args', 'gcp.vertex.agent.llm_request'),
    output: (data) => response(data) ?? (data.role === 'tool' ? dig(functionResponse(data), 'response') : undefined),
  },
};
