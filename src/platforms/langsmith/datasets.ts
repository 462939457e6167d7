import { asFields } from '../../lib/json.js';
import type { DatasetHost, RemoteDataset } from '../example.js';
import type { LangSmithClient } from './client.js';

export function langSmithDatasets(client: LangSmithClient): DatasetHost {
  const open = (dataset: string): RemoteDataset => ({
    id: dataset,
    async *examples(as_of) {
      for await (const { id, inputs, outputs, metadata } of client.examples({ dataset, as_of })) {
        yield {
          id: String(id),
          inputs: asFields(inputs) ?? {},
          outputs: asFields(outputs) ?? null,
          metadata: asFields(metadata) ?? {},
        };
      }
    },
    add: ({ id, inputs, outputs, metadata }, source) =>
      client.createExample({ id, dataset_id: dataset, inputs, outputs, metadata, ...source }),
    update: ({ id, inputs, outputs, metadata }) => client.updateExample(id, { inputs, outputs, metadata }),
  });
  return {
    name: 'LangSmith',
    async find(name) {
      const found = await client.findDataset(name);
      return found && open(found.id);
    },
    create: async (name) => open(client.api.idIn(await client.createDataset({ name }))),
  };
}
