import { rowCondition } from '../cel/row-expression.js';
import { deliverySettings } from '../component/exporter.js';
import { wait } from '../component/settings.js';

/** Settings that every exporter takes, and that the runtime applies. */
export const exporterSettings = {
  when: rowCondition
    .optional()
    .describe('A CEL condition over the row and its scores. Only rows that meet it are exported.'),
  ...deliverySettings,
};

export const requestTimeout = wait.prefault('30s').describe('The time limit for one request.');
