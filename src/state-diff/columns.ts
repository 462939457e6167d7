import { changesIn } from './changes.js';
import { pathsIn } from './condition.js';
import type { StateDiff } from './diff.js';
import type { Spec } from './spec.js';

/** Throws if the spec names a column that whole database rows lack. A misspelt column reads as null and could pass. */
export function checkColumns({ assertions = [], aggregates = [] }: Spec, diff: StateDiff): void {
  const changes = changesIn(diff);
  const named = [
    ...assertions.map(({ entity, where, expected_changes = {} }) => ({
      entity,
      paths: [...pathsIn(where), ...Object.keys(expected_changes)],
    })),
    ...aggregates.map(({ entity, where, field }) => ({ entity, paths: [...pathsIn(where), field ?? []].flat() })),
  ];
  for (const { entity, paths } of named) {
    const row = changes.find(({ table }) => table === entity)?.states.at(-1);
    const absent =
      row && paths.find((path) => !Object.hasOwn(row, path) && !Object.hasOwn(row, path.split('.')[0] ?? ''));
    if (absent) throw new Error(`${entity ? `table ${entity}` : 'the result'} has no column ${absent}`);
  }
}
