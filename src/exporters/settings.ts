import { rowCondition } from '../cel/row-expression.js';
import { deliverySettings } from '../component/exporter.js';
import { wait } from '../component/settings.js';
import { selectionSettings } from './channels/selection.js';
import { forwardSpans } from './channels/spans.js';

/** Settings that every exporter takes, and that the runtime applies. */
export const exporterSettings = {
  when: rowCondition
    .optional()
    .describe('A CEL condition over the row and its scores. Only rows that meet it are exported.'),
  ...deliverySettings,
};

export const requestTimeout = wait.prefault('30s').describe('The time limit for one request.');

/** The settings that Langfuse and LangSmith share. `queueName` describes the annotation queue's name. */
export const platformSettings = (queueName: string) => ({
  forward_spans: forwardSpans,
  annotation_queue: selectionSettings(queueName).optional().describe('Sends rows for review.'),
  dataset: selectionSettings('The dataset, which is created if need be.')
    .optional()
    .describe('Makes rows into test cases.'),
  timeout: requestTimeout,
  ...exporterSettings,
});
