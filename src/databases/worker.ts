import { messageOf } from '../lib/errors.js';
import type { StateDiff } from '../state-diff/diff.js';
import { checkColumns, judgeDiff } from '../state-diff/engine.js';
import type { RowValues } from '../state-diff/from-row.js';
import { Inconclusive } from '../state-diff/inconclusive.js';
import { withoutBytes } from '../state-diff/net-change.js';
import { type Spec, tablesOf } from '../state-diff/spec.js';
import { type AuditPlan, readAudit } from './audit.js';
import type { Database, DatabaseAccess } from './database.js';
import { openDatabase } from './open.js';
import { beginSnapshot, type Snapshot, type SnapshotPlan } from './snapshot.js';

// These tasks run one at a time in a worker process, because SQLite blocks its thread and a pattern may never finish.

/** A worker serves one evaluator, and so one database. */
let opened: Promise<Database> | undefined;
const open = (access: DatabaseAccess) => (opened ??= openDatabase(access));
const snapshots = new Map<string, Snapshot>();

const tasks = {
  judge: async (spec: Spec, diff: StateDiff, values: RowValues) => judgeDiff(spec, diff, values),

  async judgeAudit(spec: Spec, audit: AuditPlan, traceId: string, values: RowValues) {
    const diff = await readAudit(await open(audit), audit, traceId, tablesOf(spec));
    checkColumns(spec, diff);
    return judgeDiff(spec, diff, values);
  },

  async checkAudit(audit: AuditPlan, tables: readonly string[]): Promise<null> {
    await readAudit(await open(audit), audit, '', tables);
    return null;
  },

  /** The query is `parts` joined by parameter placeholders. */
  async select(access: DatabaseAccess, parts: readonly string[], parameters: readonly unknown[], maxRows: number) {
    const database = await open(access);
    const query = parts.reduce((text, part, position) => text + database.placeholder(position) + part);
    const rows = await database.read((reader) => reader.select(query, parameters, maxRows + 1));
    if (rows.length > maxRows) throw new Inconclusive(`the query gave over ${maxRows} rows (max_rows)`);
    return rows.map((row) => withoutBytes(row));
  },

  async startSnapshot(id: string, plan: SnapshotPlan): Promise<readonly string[]> {
    const snapshot = await beginSnapshot(plan);
    snapshots.set(id, snapshot);
    return snapshot.tables;
  },

  async finishSnapshot(id: string): Promise<StateDiff> {
    const snapshot = snapshots.get(id);
    if (!snapshot) throw new Error('the snapshot was lost when its worker was stopped');
    snapshots.delete(id);
    return snapshot.finish();
  },
};

export type Tasks = typeof tasks;
export type TaskResult = { readonly value: unknown } | { readonly skipped: string } | { readonly error: string };

export async function perform(task: keyof Tasks, ...given: unknown[]): Promise<TaskResult> {
  try {
    return { value: await (tasks[task] as (...given: unknown[]) => Promise<unknown>)(...given) };
  } catch (error) {
    return error instanceof Inconclusive ? { skipped: error.message } : { error: messageOf(error) };
  }
}
