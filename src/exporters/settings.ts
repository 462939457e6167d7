import { rowCondition } from '../cel/row-expression.js';
import { deliverySettings } from '../component/exporter.js';
import { wait } from '../component/settings.js';

/** Settings that every exporter takes, and that the runtime applies. */
export const exporterSettings = {
  when: rowCondition.optional().describe('A CEL condition over the row and its scores. Nothing of other rows is sent.'),
  ...deliverySettings,
};

export const requestTimeout = wait.prefault('30s').describe('For one request.');
