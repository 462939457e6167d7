import { styleText } from 'node:util';
import { z } from 'zod';
import { defineExporter } from '../component/exporter.js';
import { isSession, type Run } from '../model/run.js';
import { outcomeOfScore, type Score } from '../model/score.js';
import { describeAlert } from './alert-text.js';
import { exporterSettings } from './settings.js';
import { writeTo } from './stream.js';

const STYLES = { pass: 'green', FAIL: 'red', skip: 'dim', ERROR: 'yellow', value: 'cyan' } as const;

export function outcomeOf({ status, passed }: Pick<Score, 'status' | 'passed'>): keyof typeof STYLES {
  if (status !== 'scored') return status === 'skipped' ? 'skip' : 'ERROR';
  return passed === null ? 'value' : passed ? 'pass' : 'FAIL';
}

function summarize(run: Run) {
  const { row, scores, revision } = run;
  const calls = `${row.llm_calls} model call${row.llm_calls === 1 ? '' : 's'}`;
  return {
    heading: [
      `${isSession(run) ? 'session' : 'trace'} ${row.id}${revision === undefined ? '' : ` (revision ${revision})`}`,
      row.service,
      row.name,
      // A withdrawal from an exporter that no longer selects the row comes with only its ids.
      (row.kind !== null || !run.replaced) && calls,
      row.flags.length > 0 && `[${row.flags.join(', ')}]`,
    ].filter(Boolean),
    scores: scores.map(({ name, status, passed, value, comment, span_id }) => ({
      name: span_id ? `${name} (span ${span_id})` : name,
      outcome: outcomeOf({ status, passed }),
      detail: comment ?? (typeof value === 'boolean' ? '' : String(value)),
    })),
  };
}

/** Text from a trace must not move the cursor, change the colours or start a line of its own. */
export const printable = (text: string) => text.replace(/[\p{Cc}\p{Bidi_Control}]+/gu, ' ');

function render({ heading, scores }: ReturnType<typeof summarize>, colour: boolean): string {
  const width = scores.reduce((longest, { name }) => Math.max(longest, name.length), 0);
  const lines = scores.map(({ name, outcome, detail }) => {
    const label = outcome.padEnd(5);
    return `  ${colour ? styleText(STYLES[outcome], label) : label}  ${name.padEnd(width)}  ${printable(detail)}`.trimEnd();
  });
  return `${[printable(heading.join('  ')), ...lines].join('\n')}\n\n`;
}

export const consoleExporter = defineExporter({
  type: 'console',
  summary: "Prints each run's scores, and alerts, to stdout for a person to read. It prints no prompts or answers.",
  config: z.strictObject({
    only_failures: z.boolean().default(false).describe('Leave out runs in which no score failed or had an error.'),
    ...exporterSettings,
  }),
  examples: [{ only_failures: true }],
  create: ({ only_failures }, { stdout }) => ({
    select(run) {
      const alerts = run.alerts.map((alert) => ({ heading: [`ALERT  ${describeAlert(alert)}`], scores: [] }));
      const outcomes = [...run.scores.map(outcomeOfScore), ...(run.replaced?.values() ?? [])];
      const needsAttention = outcomes.includes('failed') || outcomes.includes('error');
      const isNoise =
        run.scores.length === 0 && (!run.isNew || run.revision !== undefined || run.row.flags.includes('not_llm'));
      return isNoise || (only_failures && !needsAttention) ? alerts : [summarize(run), ...alerts];
    },
    async send({ lines }) {
      const colour = Boolean(stdout.isTTY) && !process.env.NO_COLOR;
      const summaries = lines.toString().trimEnd().split('\n');
      await writeTo(stdout, summaries.map((line) => render(JSON.parse(line), colour)).join(''));
      return { status: 'delivered' };
    },
  }),
});
