import { isFields } from '../../lib/json.js';
import type { Convention, FactReader } from '../convention.js';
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

/** Google's Agent Development Kit. */
export const googleAdk: Convention = {
  detect: /^gcp\.vertex\.agent\./,
  contentKeys: /^gcp\.vertex\.agent\.(llm_request|llm_response|tool_call_args|tool_response|data)$/,
  read: {
    // After parallel tools, ADK adds a span for their merged results. That span is not a tool call.
    role: ({ attributes }) => (attributes.text('gen_ai.tool.name')?.startsWith('(merged') ? 'chain' : undefined),
    input: toolOrModel('gcp.vertex.agent.tool_call_args', 'gcp.vertex.agent.llm_request'),
    output: toolOrModel('gcp.vertex.agent.tool_response', 'gcp.vertex.agent.llm_response'),
  },
};
