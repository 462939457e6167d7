import { unwrapSingle } from '../../datasets/formats/platform-example.js';
import { ignoring } from '../../http/api.js';
import { asFields, type Fields } from '../../lib/json.js';
import type { DatasetHost, RemoteDataset } from '../example.js';
import type { LangfuseClient } from './client.js';

export function langfuseDatasets(client: LangfuseClient): DatasetHost {
  const open = (found: Fields, datasetName: string): RemoteDataset => {
    const put: RemoteDataset['add'] = ({ id, inputs, outputs, metadata, isArchived }, source) =>
      client.putDatasetItem({
        id,
        datasetName,
        input: unwrapSingle(inputs, 'input'),
        expectedOutput: unwrapSingle(outputs, 'output') ?? undefined,
        metadata,
        status: isArchived ? 'ARCHIVED' : undefined,
        ...source,
      });
    return {
      id: client.api.idIn(found),
      async *examples(version) {
        for await (const item of client.datasetItems({ datasetName, version })) {
          yield {
            id: String(item.id),
            inputs: asObject(item.input, 'input') ?? {},
            outputs: asObject(item.expectedOutput, 'output'),
            metadata: asObject(item.metadata, 'value') ?? {},
            isArchived: item.status === 'ARCHIVED',
          };
        }
      },
      add: put,
      update: put,
    };
  };
  return {
    name: 'Langfuse',
    async find(name) {
      const found = await client.dataset(name).catch(ignoring(404));
      return found && open(found, name);
    },
    create: async (name) => open(await client.createDataset({ name }), name),
  };
}

/** Langfuse allows any JSON value where an `Example` needs an object, so other values are wrapped. */
function asObject(value: unknown, name: string): Fields | null {
  return value == null ? null : (asFields(value) ?? { [name]: value });
}
