// A plug-in with a transform, an evaluator and an exporter. In this folder, run: evalcol eval runs.jsonl --export

import { appendFile } from 'node:fs/promises';
import { defineEvaluator, defineExporter, defineProcessor, z } from 'evalcol';
import { map } from 'rxjs';

const stripSignature = defineProcessor({
  type: 'strip_signature',
  summary: "Removes the agent's signature from its answer, so that evaluators do not see it.",
  config: z.strictObject({ marker: z.string().min(1).default('\n--') }),
  create({ marker }) {
    const strip = (row) => ({ ...row, output: row.output?.split(marker)[0] ?? null });
    return map((runs) => runs.map((run) => ({ ...run, row: strip(run.row) })));
  },
});

const maxWords = defineEvaluator({
  type: 'max_words',
  summary: 'Fails an answer that is too long.',
  scoreType: 'numeric',
  config: z.strictObject({ max: z.int().positive().default(100).describe('The most words allowed.') }),
  evaluate({ output, flags }, { max }) {
    if (output === null) return { skipped: 'the row has no output' };
    const words = output.match(/\S+/g)?.length ?? 0;
    if (words > max) return { value: words, passed: false, comment: `${words} words is over ${max}` };
    // Partial evidence can fail a check, but must not pass it.
    return flags.includes('truncated') ? { skipped: 'the output may be cut short' } : { value: words, passed: true };
  },
});

const failureLog = defineExporter({
  type: 'failure_log',
  summary: 'Appends a line of text to a file for each failed score.',
  config: z.strictObject({ path: z.string().describe('The file to append to.') }),
  create: ({ path }, { resolvePath }) => ({
    select: ({ scores }) => scores.filter((score) => score.passed === false),
    async send(batch) {
      const lines = batch.records().map(({ value: score }) => `${score.row_id} ${score.name}: ${score.comment}`);
      await appendFile(resolvePath(path), lines.map((line) => `${line.replace(/\s+/g, ' ')}\n`).join(''));
      return { status: 'delivered' };
    },
  }),
});

export default { processors: [stripSignature, maxWords], exporters: [failureLog] };
