import { map } from 'rxjs';
import { z } from 'zod';
import { defineProcessor } from '../../component/processor.js';
import { lazy } from '../../lib/memo.js';
import { pattern } from '../../lib/pattern.js';
import type { Run } from '../../model/run.js';
import { KINDS, Masker } from './masker.js';
import { maskAlert, maskProvenance, maskRow, maskScore, maskSpan } from './records.js';

export const redact = defineProcessor({
  type: 'redact',
  summary:
    'Masks personal data and secrets in rows, spans, scores and alerts, for all that follows. Put `pii` before it. See [Privacy](../privacy.md).',
  config: z.strictObject({
    entities: z
      .array(z.enum(KINDS))
      .prefault(['email', 'phone', 'card', 'ssn', 'iban', 'api_key'])
      .describe('The kinds to mask. Each becomes its name in brackets, such as `[email]`.'),
    patterns: z
      .preprocess((value) => [value ?? []].flat(), z.array(pattern))
      .default([])
      .describe('Your own, in RE2 syntax. Each match becomes `[redacted]`.'),
  }),
  examples: [{ patterns: ['CUST-\\d{6}'] }],
  create({ entities, patterns }) {
    const masker = new Masker(entities, patterns);
    const maskResults = (run: Run): Run => ({
      ...run,
      scores: run.scores.map((score) => maskScore(score, masker)),
      alerts: run.alerts.map((alert) => maskAlert(alert, masker)),
    });
    const maskRun = (run: Run): Run => {
      const { row, spanRows, provenance } = run;
      return {
        ...maskResults(run),
        row: maskRow(row, masker),
        spanRows: lazy(() => spanRows().map((each) => maskRow(each, masker))),
        provenance: provenance && (() => maskProvenance(provenance(), masker)),
      };
    };
    return {
      isPure: true,
      operator: () => map((runs) => runs.map(maskRun)),
      masking: {
        text: (text) => masker.text(text),
        span: (span) => maskSpan(span, masker),
        run: maskRun,
        results: maskResults,
      },
    };
  },
});
