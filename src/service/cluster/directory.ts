import { call } from '../../nats/calls.js';
import type { Link } from '../../nats/link.js';
import type { PartitionApi, PartitionDirectory } from '../query/partition-api.js';
import { partitionOf } from './router.js';

export type Question = { readonly method: keyof PartitionApi; readonly argument: unknown };

export const subjectOf = (cluster: string, partition: number) => `${cluster}.ask.${partition}`;

/** Answers another replica's question. The argument's type is not checked, because only evalcol sends these. */
export async function respond(api: PartitionApi, { method, argument }: Question): Promise<unknown> {
  if (!Object.hasOwn(api, method)) throw new Error(`the replica that has the partition cannot answer "${method}"`);
  return api[method](argument as never);
}

/** Calls a partition directly while this replica owns it, and otherwise asks its owner through NATS. */
export function clusterDirectory(
  link: Link,
  { name, partitions }: { readonly name: string; readonly partitions: number },
  local: (partition: number) => PartitionApi | undefined,
): PartitionDirectory {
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
      takeCalls: asking('takeCalls'),
      takeRefusals: asking('takeRefusals'),
    };
  });
  return {
    at: (id) => all[partitionOf(id, partitions)] as PartitionApi,
    nearest: () => all.find((_, partition) => local(partition)) ?? (all[0] as PartitionApi),
    all: () => all,
  };
}
