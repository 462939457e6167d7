import { z } from 'zod';
import { defineExporter } from '../component/exporter.js';
import { exportedRow, type Row } from '../model/row.js';
import { isSession, type Run } from '../model/run.js';
import { appendOnce } from './append-once.js';
import { scoreEncoder } from './score-line.js';
import { exporterSettings } from './settings.js';
import { writeTo } from './stream.js';

const STDOUT = ['-', 'stdout', '/dev/stdout'];

/** A row is written again for each revision, with the revision's number. */
function linesOf({ isNew, isRevised, revision }: Run, rows: () => readonly Row[]) {
  if (!isNew && !isRevised) return [];
  return rows().map((row) => (revision === undefined ? exportedRow(row) : { ...exportedRow(row), revision }));
}

export const RECORDS = {
  scores: ({ scores }: Run) => scores,
  rows: (run: Run) => (isSession(run) ? [] : linesOf(run, () => [run.row])),
  span_rows: (run: Run) => linesOf(run, run.spanRows),
  session_rows: (run: Run) => (isSession(run) ? linesOf(run, () => [run.row]) : []),
  alerts: ({ alerts }: Run) => alerts,
};

export const jsonl = defineExporter({
  type: 'jsonl',
  summary:
    'Writes one JSON object a line. A file gets each record once, even across a crash; stdout gets it at least once.',
  config: z.strictObject({
    path: z.string().min(1).default('-').describe('The file to append to, or `-` for stdout.'),
    records: z
      .enum(['scores', 'rows', 'span_rows', 'session_rows', 'alerts'])
      .default('scores')
      .describe('What to write. Rows hold prompts and answers.'),
    ...exporterSettings,
  }),
  examples: [{ path: 'rows.jsonl', records: 'rows' }],
  resources: ({ path }) => (STDOUT.includes(path) ? [] : [{ setting: ['path'], writes: path }]),
  create: ({ path, records }, { resolvePath, stdout }) => ({
    select: RECORDS[records],
    ...(records === 'scores' && { encode: scoreEncoder() }),
    async send(batch) {
      if (!STDOUT.includes(path)) return { status: 'delivered', bookmark: await appendOnce(resolvePath(path), batch) };
      await writeTo(stdout, batch.lines);
      return { status: 'delivered' };
    },
  }),
});
