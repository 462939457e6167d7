import { asFields, type Fields, isFields, isNumber } from '../../lib/json.js';
import { type Format, statelessReader } from './format.js';

type PlatformExample = { id: unknown; inputs: Fields | null; outputs: unknown; metadata: Fields };

/** Unwraps `{input: x}` or `{output: x}` to `x`, unless `x` is an object. Returns anything else unchanged. */
export function unwrapSingle(fields: Fields | null, name: 'input' | 'output'): unknown {
  const value = fields?.[name];
  return fields && Object.keys(fields).length === 1 && value != null && !isFields(value) ? value : fields;
}

/** Converts a platform's example to a dataset record. Some row fields are stored in the example's metadata. */
export function exampleToRecord({ id, inputs, outputs, metadata }: PlatformExample): Fields {
  const input = unwrapSingle(inputs, 'input');
  const { case_id, tags, context, dimension } = metadata;
  const texts = (value: unknown) =>
    Array.isArray(value) && value.every((each) => typeof each === 'string') ? value : undefined;
  return {
    id,
    case_id: isNumber(case_id) || typeof case_id === 'string' ? case_id : undefined,
    ...(input === inputs ? { inputs } : { input }),
    expected: outputs,
    tags: texts(tags),
    context: texts(context),
    dimension: typeof dimension === 'string' ? dimension : undefined,
    metadata,
  };
}

/** Langfuse dataset items and LangSmith examples, as their APIs list them. Their outputs are the answer key. */
export const platformExample: Format = {
  names: ['examples'],
  matches: (record) =>
    'datasetId' in record || 'datasetName' in record
      ? 'status' in record && 'input' in record
      : 'dataset_id' in record && 'inputs' in record && !('run_type' in record),
  createReader: statelessReader(({ id, input, inputs, expectedOutput, outputs, metadata, status }) => {
    if (status === 'ARCHIVED') return [{ ignored: 'archived items' }];
    const given = asFields(inputs ?? input) ?? (input == null ? null : { input });
    const example = { id, inputs: given, outputs: outputs ?? expectedOutput, metadata: asFields(metadata) ?? {} };
    return [{ row: exampleToRecord(example) }];
  }),
};
