import { unwrap } from '../../payloads/envelope.js';
import { readUsage } from '../../payloads/usage.js';
import type { Convention } from '../convention.js';
import { fieldsUnder, roleFrom, text, textList, value } from '../readers.js';

const completion = value('gen_ai.completion');

/** The LangSmith SDKs in OTel mode. Their content is in `gen_ai.prompt` and `gen_ai.completion`, on every span. */
export const langSmith: Convention = {
  detect: /^langsmith\./,
  read: {
    // This overrides `gen_ai.operation.name`, where LangSmith labels a retriever as an embeddings call.
    role: roleFrom('langsmith.span.kind', { llm: 'llm', embedding: 'embedding', tool: 'tool', retriever: 'retriever' }),
    // LangSmith wraps a function's result in `output` or `outputs` when it is not an object.
    output: (data) => unwrap(completion(data)),
    usage: ({ attributes }) =>
      readUsage(attributes.text('langsmith.usage_metadata', 'langsmith.metadata.usage_metadata')),
    requestModel: text('langsmith.metadata.ls_model_name'),
    provider: text('langsmith.metadata.ls_provider'),
    metadata: fieldsUnder('langsmith.metadata.'),
    tags: textList('langsmith.span.tags'),
    // The Python SDK can leave a failed run's status OK. It adds an exception event only for a run that failed.
    errorMessage: ({ events }) => events.find(({ name }) => name === 'exception')?.attributes.text('exception.message'),
  },
};
