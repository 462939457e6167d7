import { z } from 'zod';
import type { ComponentContext } from '../../component/definition.js';
import { auditSettings } from '../../databases/audit.js';
import { snapshotSettings } from '../../databases/snapshot.js';
import { valueOrFile } from '../../datasets/file-setting.js';
import { asList, structured } from '../../lib/json.js';
import type { Secret } from '../../lib/secret.js';
import type { Row } from '../../model/row.js';
import { readDiff } from '../../state-diff/diff.js';
import { checkColumns, type DiffResult, judgeDiff } from '../../state-diff/engine.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import {
  assertsAnything,
  mayBacktrack,
  mergeSpecs,
  readSpec,
  type Spec,
  specSettings,
  tablesOf,
} from '../../state-diff/spec.js';
import { defineEvaluator } from '../define.js';
import { readAnswerKey } from '../evidence.js';
import type { SlowWork } from '../scoring.js';
import type { Verdict } from '../verdict.js';
import { snapshotObserver } from './snapshots.js';
import { errorHandler, valuesFor, verdictOf } from './verdicts.js';
import { laneSettings, stateWorkers } from './workers.js';

const settings = z
  .strictObject({
    ...specSettings,
    spec: valueOrFile(readSpec).optional().describe('A whole spec in one value. Settings beside it override it.'),
    audit: auditSettings.optional().describe("Read the diff from an audit table, by the row's trace id."),
    snapshots: z.strictObject(snapshotSettings).optional().describe('Compute the diff from snapshots around the run.'),
    ...laneSettings,
  })
  .superRefine(({ audit, snapshots, ...spec }, context) => {
    if (audit && snapshots)
      context.addIssue({ code: 'custom', path: ['snapshots'], message: 'give this or audit, not both' });
    const watched = audit?.tables ?? snapshots?.tables?.map(([table]) => table);
    for (const table of watched ? tablesOf(configuredSpec(spec)).filter((each) => !watched.includes(each)) : [])
      context.addIssue({
        code: 'custom',
        path: [audit ? 'audit' : 'snapshots', 'tables'],
        message: `an assertion is about "${table}", which is not among these`,
      });
  });

type Settings = z.output<typeof settings>;

export const stateDiff = defineEvaluator({
  type: 'state_diff',
  summary:
    'Checks what a run changed in a database. The value is the fraction of assertions that hold, and the run passes only if all do. See [State](../state.md).',
  scoreType: 'numeric',
  config: settings,
  examples: [
    { assertions: [{ diff_type: 'added', entity: 'refunds', where: { amount: { lte: 100 } }, expected_count: 1 }] },
  ],
  evidence: { reads: [] },
  evaluate(row, config) {
    if (config.audit || config.snapshots) throw new TypeError('state_diff: only a pipeline can read a database');
    return judgeRowDiff(row, specFor(row, config));
  },
  slowWork,
});

function configuredSpec({ spec = {}, ...own }: Spec & Pick<Settings, 'spec'>): Spec {
  return mergeSpecs(spec, own);
}

function specFor(row: Row, config: Settings): Spec {
  const read = (given: unknown) => (given === '' || asList(given)?.length === 0 ? undefined : readSpec(given));
  const rowSpec = readAnswerKey(row, 'state', (given) => read(structured(given)));
  return mergeSpecs(configuredSpec(config), rowSpec);
}

const NO_ASSERTIONS = { skipped: 'there are no assertions, in the config or in expected.state' };

function judgeRowDiff(row: Row, spec: Spec): Verdict {
  if (!assertsAnything(spec)) return NO_ASSERTIONS;
  if (!row.state_diff) return { skipped: 'the row has no state_diff' };
  return verdictOf(judgeDiff(spec, readDiff(row.state_diff), valuesFor(spec, row)));
}

function slowWork(config: Settings, context: ComponentContext): SlowWork {
  const { timeout } = config;
  const withAccess = <Source extends { database: Secret }>(source: Source) => ({
    ...source,
    database: source.database.reveal(),
    timeout,
  });
  const audit = config.audit && withAccess(config.audit);
  const [workers, snapshotWorker] = [stateWorkers(context, timeout), stateWorkers(context, timeout)];
  const plan = config.snapshots && withAccess(config.snapshots);
  const snapshots = plan && snapshotObserver(plan, snapshotWorker.run, context.clock);
  const failed = errorHandler(context);

  const resultFor = async (row: Row, spec: Spec): Promise<DiffResult> => {
    const values = valuesFor(spec, row);
    if (audit && row.trace_id) return workers.run('judgeAudit', spec, audit, row.trace_id.toLowerCase(), values);
    const observed = await snapshots?.outcomeOf(row.trace_id ?? row.id);
    const unwatched = observed && tablesOf(spec).find((table) => !observed.tables.includes(table));
    if (unwatched) throw new Inconclusive(`table ${unwatched} is not in the snapshots`);
    if (!observed && !row.state_diff)
      throw new Inconclusive(
        audit ? 'the row has no trace id' : 'no snapshot was taken around this run, or it is no longer kept',
      );
    if (observed) checkColumns(spec, observed.diff);
    return workers.run('judge', spec, observed?.diff ?? readDiff(row.state_diff), values);
  };

  return {
    concurrency: config.concurrency,
    quota: config.queue.max_size,
    observer: snapshots,
    precheck(row) {
      const spec = specFor(row, config);
      if (!assertsAnything(spec)) return NO_ASSERTIONS;
      if (row.kind === 'session') return { skipped: 'a diff belongs to one trace, not to a session' };
      return audit || snapshots || (row.state_diff && mayBacktrack(spec)) ? undefined : judgeRowDiff(row, spec);
    },
    evaluate: async (row) => [await resultFor(row, specFor(row, config)).then(verdictOf, failed)],
    check:
      (audit || snapshots) &&
      (async () => {
        if (audit) await workers.run('checkAudit', audit, tablesOf(configuredSpec(config)));
        if (plan) await workers.run('startSnapshot', '', plan);
        return [];
      }),
    close: async () => void (await Promise.all([workers.close(), snapshotWorker.close()])),
  };
}
