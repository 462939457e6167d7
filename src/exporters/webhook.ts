import { createHmac } from 'node:crypto';
import { z } from 'zod';
import { defineExporter } from '../component/exporter.js';
import { secret, wait } from '../component/settings.js';
import { Api } from '../http/api.js';
import { extraHeaders, httpUrl, revealHeaders } from '../http/settings.js';
import { stringifyJson } from '../lib/exact-json.js';
import type { Alert } from '../model/score.js';
import { describeAlert } from './alert-text.js';
import { sendEach } from './sending.js';
import { exporterSettings } from './settings.js';

/** The text is escaped, because an alert's key could otherwise notify a channel or pose as a link. */
function forSlack(alert: Alert) {
  const text = describeAlert(alert)
    .replace(/\s+/g, ' ')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
  return { text, mrkdwn: false, unfurl_links: false };
}

/** Follows the Standard Webhooks specification, so that its libraries can verify the signature. */
function signature(key: string, id: string, date: number, body: string): Record<string, string> {
  const seconds = String(Math.floor(date / 1000));
  const bytes = key.startsWith('whsec_') ? Buffer.from(key.slice('whsec_'.length), 'base64') : Buffer.from(key);
  return {
    'webhook-timestamp': seconds,
    'webhook-signature': `v1,${createHmac('sha256', bytes).update(`${id}.${seconds}.${body}`).digest('base64')}`,
  };
}

export const webhook = defineExporter({
  type: 'webhook',
  summary: 'Posts each alert as one JSON object, at least once, with its id in the `webhook-id` header.',
  config: z.strictObject({
    endpoint: httpUrl.describe('The URL to post to. It is never printed, since it may hold a token.'),
    format: z
      .enum(['json', 'slack'])
      .default('json')
      .describe("`slack` sends a sentence, in the shape of Slack's incoming webhooks."),
    secret: secret
      .optional()
      .describe('Signs each request, as [Standard Webhooks](https://www.standardwebhooks.com) does.'),
    headers: extraHeaders.describe('Added to each request.'),
    timeout: wait.prefault('10s').describe('The time limit for one request.'),
    ...exporterSettings,
  }),
  examples: [{ endpoint: 'https://hooks.example.com/evalcol', format: 'slack' }],
  create({ endpoint, format, secret: key, headers, timeout }, { clock }) {
    const api = new Api({
      name: 'the webhook',
      urlOf: () => new URL(endpoint.reveal()),
      headers: revealHeaders(headers),
      secrets: [endpoint.reveal(), ...Object.values(revealHeaders(headers))],
      advice: {},
      clock,
      timeout,
      retries: 0,
    });
    return {
      // With one alert to a batch, a crash repeats at most the alert that was in flight.
      batchSize: 1,
      select: ({ alerts }) => alerts,
      send: (batch) =>
        sendEach(batch.records<Alert>(), batch.signal, 1, async ({ value: alert }) => {
          const body = stringifyJson(format === 'slack' ? forSlack(alert) : alert);
          const signed = key && signature(key.reveal(), alert.id, clock.date(), body);
          await api.call('POST', '', { headers: { 'webhook-id': alert.id, ...signed }, body });
        }),
    };
  },
});
