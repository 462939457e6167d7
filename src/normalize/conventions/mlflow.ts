import { asFields, parseJson } from '../../lib/json.js';
import type { AttributeValue } from '../../model/attributes.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention } from '../convention.js';
import { COMMON_ROLES, roleFrom, text, value } from '../readers.js';

const metadata = value('metadata');

/** MLflow Tracing, exporting over OTLP. */
export const mlflow: Convention = {
  detect: /^mlflow\.spanType$/,
  contentKeys: /^mlflow\.(span(In|Out)puts|chat\.(messages|tools)|chunk\.)/,
  /** MLflow writes every value as JSON. Only scalars are parsed here, since readers parse objects and lists. */
  decodeValue(encoded) {
    const isScalar = typeof encoded === 'string' && !/^[[{]/.test(encoded);
    const parsed = isScalar ? parseJson(encoded) : undefined;
    return parsed === undefined ? encoded : (parsed as AttributeValue);
  },
  read: {
    role: roleFrom('mlflow.spanType', { ...COMMON_ROLES, chat_model: 'llm' }),
    input: value('mlflow.spanInputs'),
    output: value('mlflow.spanOutputs'),
    usage({ attributes }) {
      // MLflow uses Anthropic's names for every provider's cache counts, so the names do not show how to add them.
      const usage = readUsage(attributes.get('mlflow.chat.tokenUsage'));
      return usage && { ...usage, cacheOutsideInput: undefined };
    },
    model: text('mlflow.llm.model'),
    provider: text('mlflow.llm.provider'),
    toolCallId: text('tool_call_id'),
    metadata: (data) => asFields(metadata(data)),
  },
};
