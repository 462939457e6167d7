import { formatDuration } from '../../component/settings.js';
import type { Config } from '../../config/load.js';
import { beginSnapshot, type Snapshot, type SnapshotPlan, startSnapshot } from '../../databases/snapshot.js';
import { messageOf, SetupError } from '../../lib/errors.js';
import { asFields, dig, sameJson, structured } from '../../lib/json.js';
import type { Secret } from '../../lib/secret.js';
import type { Row } from '../../model/row.js';
import type { StateDiff } from '../../state-diff/diff.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { readSpec, tablesOf } from '../../state-diff/spec.js';
import type { Example } from './examples.js';

export interface Watched<Result> {
  readonly result: Result;
  readonly diff?: StateDiff;
  /** Why there is no diff, though one was wanted. */
  readonly doubt?: string;
}

/** The `snapshots` of the config's `state_diff` evaluators, which an experiment takes for them. */
export function snapshotPlan({ processors }: Config): SnapshotPlan | undefined {
  const [plan, ...others] = processors.flatMap(({ definition, config }) => {
    const snapshots = definition.type === 'state_diff' && asFields(dig(config, 'snapshots'));
    return snapshots
      ? [
          {
            ...snapshots,
            database: (snapshots.database as Secret).reveal(),
            timeout: dig(config, 'timeout'),
          } as SnapshotPlan,
        ]
      : [];
  });
  if (others.some(({ database, tables }) => !sameJson([database, tables], [plan?.database, plan?.tables])))
    throw new SetupError('In an experiment, all snapshots must be of the same database and tables');
  return plan;
}

/** Runs `work` between two snapshots: of a fresh database for a suite's test, or else by the config's plan. */
export async function watchState<Result>(
  { row, createDatabase }: Example,
  plan: SnapshotPlan | undefined,
  timeout: number,
  work: (database: string | undefined) => Promise<Result>,
): Promise<Watched<Result>> {
  const own = await createDatabase?.();
  try {
    const max_age = Math.min(timeout + 600_000, 2 ** 31 - 1);
    const started = own
      ? startSnapshot({ database: own.database, max_age: formatDuration(max_age) })
      : plan && beginSnapshot({ ...plan, max_age });
    const snapshot = await started?.catch((error) => new Error(messageOf(error)));
    const result = await work(own?.database);
    if (!snapshot) return { result };
    return await finish(snapshot, row).then(
      (diff) => ({ result, diff }),
      (error) => ({ result, doubt: messageOf(error) }),
    );
  } finally {
    await own?.drop();
  }
}

async function finish(snapshot: Snapshot | Error, { expected }: Row): Promise<StateDiff> {
  if (snapshot instanceof Error) throw snapshot;
  const diff = await snapshot.finish();
  const needed = expected?.state ? tablesOf(readSpec(structured(expected.state))) : [];
  const unwatched = needed.find((table) => !snapshot.tables.includes(table));
  if (unwatched) throw new Inconclusive(`table ${unwatched} is not in the snapshots`);
  return diff;
}
