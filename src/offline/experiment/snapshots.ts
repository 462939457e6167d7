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

/** Returns the `snapshots` settings of the config's `state_diff` evaluators. The experiment takes these snapshots. */
export function snapshotPlan({ processors }: Config): SnapshotPlan | undefined {
  const [plan, ...others] = processors.flatMap(({ definition, config }) => {
    const snapshots = definition.type === 'state_diff' && asFields(dig(config, 'snapshots'));
    if (!snapshots) return [];
    const database = (snapshots.database as Secret).reveal();
    return [{ ...snapshots, database, timeout: dig(config, 'timeout') } as SnapshotPlan];
  });
  if (others.some(({ database, tables }) => !sameJson([database, tables], [plan?.database, plan?.tables])))
    throw new SetupError('In an experiment, all snapshots must be of the same database and tables');
  return plan;
}

/** Runs `work` between two snapshots. A suite's test gets a fresh database, and any other example uses `plan`. */
export async function withSnapshots<Result>(
  { row, createDatabase }: Example,
  plan: SnapshotPlan | undefined,
  timeout: number,
  work: (database: string | undefined) => Promise<Result>,
): Promise<{ result: Result; diff?: StateDiff; diffError?: string }> {
  const testDatabase = await createDatabase?.();
  try {
    const max_age = Math.min(timeout + 600_000, 2 ** 31 - 1);
    const started = testDatabase
      ? startSnapshot({ database: testDatabase.database, max_age: formatDuration(max_age) })
      : plan && beginSnapshot({ ...plan, max_age });
    // The agent runs even if the first snapshot fails. The error is reported in place of the diff.
    await started?.catch(() => {});
    const result = await work(testDatabase?.database);
    if (!started) return { result };
    return await finish(started, row).then(
      (diff) => ({ result, diff }),
      (error) => ({ result, diffError: messageOf(error) }),
    );
  } finally {
    await testDatabase?.drop();
  }
}

async function finish(started: Promise<Snapshot>, { expected }: Row): Promise<StateDiff> {
  const snapshot = await started;
  const diff = await snapshot.finish();
  const needed = expected?.state ? tablesOf(readSpec(structured(expected.state))) : [];
  const missing = needed.find((table) => !snapshot.tables.includes(table));
  if (missing) throw new Inconclusive(`table ${missing} is not in the snapshots`);
  return diff;
}
