import { join } from 'node:path';
import { Metrics } from '../../src/admin/metrics.js';
import { parseConfig } from '../../src/config/load.js';
import { readRow } from '../../src/datasets/row.js';
import { systemClock } from '../../src/lib/clock.js';
import { compareResults } from '../../src/offline/compare/comparison.js';
import { slotsOf } from '../../src/offline/compare/slots.js';
import { SavedResult } from '../../src/offline/saved-result.js';
import { scoreAndReport } from '../../src/offline/score-and-report.js';
import { temporaryDirectory } from './files.js';

/** Runs `scoreAndReport` on records that are in memory. */
export function report(settings, records, options = {}) {
  const { config, findings } = parseConfig(JSON.stringify(settings), 'evalcol.yaml', {
    offline: true,
    export: options.export,
    environment: {},
  });
  if (!config) throw new Error(JSON.stringify(findings));
  const inputs = { traces: [], warnings: [], rows: () => records.map((each, at) => readRow(each, `row-${at + 1}`)) };
  const host = {
    clock: systemClock,
    log: { info() {}, warn() {}, error() {} },
    counters: new Metrics(),
    stdout: process.stdout,
  };
  return scoreAndReport({ inputs, config, host, ...options });
}

/** Scores the records, and returns the directory that holds the results. */
export async function scored(settings, records, options) {
  const out = join(temporaryDirectory(), 'results');
  await report(settings, records, { out, ...options });
  return out;
}

export function compared(before, after, by = 'id') {
  const [baseline, current] = [new SavedResult(before), new SavedResult(after)];
  return compareResults(baseline, current, slotsOf(baseline, current, by), 20);
}

/** Builds a row for each character. `no_errors` passes the row if its character is 1. */
export const verdictRows = (text) => [...text].map((each) => ({ error: each !== '1' }));

export const times = (count, record) =>
  Array.from({ length: count }, (_, at) => (typeof record === 'function' ? record(at) : record));
