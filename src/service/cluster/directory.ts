import { call } from '../../nats/calls.js';
import type { Link } from '../../nats/link.js';
import type { Directory, PartitionApi } from '../query/partition-api.js';
import { partitionOf } from './router.js';

export type Question = { readonly method: keyof PartitionApi; readonly argument: unknown };

export const subjectOf = (cluster: string, partition: number) => `${cluster}.ask.${partition}`;

/** Trusts the type of the argument, as it does that of what is stored. */
export async function respond(records: PartitionApi, { method, argument }: Question): Promise<unknown> {
  if (!Object.hasOwn(records, method)) throw new Error(`the replica that has the partition cannot answer "${method}"`);
  return records[method](argument as never);
}

/** Asks a partition directly while this replica has it, and its owner otherwise. */
export function clusterDirectory(
  link: Link,
  { name, partitions }: { readonly name: string; readonly partitions: number },
  local: (partition: number) => PartitionApi | undefined,
): Directory {
  const all = Array.from({ length: partitions }, (_, partition): PartitionApi => {
    const asking =
      <Method extends keyof PartitionApi>(method: Method) =>
      (argument: Parameters<PartitionApi[Method]>[0]) => {
        const own = local(partition);
        const question = { method, argument };
        return (own ? respond(own, question) : call(link, subjectOf(name, partition), question)) as ReturnType<
          PartitionApi[Method]
        >;
      };
    return {
      trace: asking('trace'),
      notesOn: asking('notesOn'),
      search: asking('search'),
      track: asking('track'),
      listOutbox: asking('listOutbox'),
      clearOutbox: asking('clearOutbox'),
      standing: asking('standing'),
      observe: asking('observe'),
      takeTurns: asking('takeTurns'),
    };
  });
  return {
    at: (id) => all[partitionOf(id, partitions)] as PartitionApi,
    nearest: () => all.find((_, partition) => local(partition)) ?? (all[0] as PartitionApi),
    all: () => all,
  };
}
