import { z } from 'zod';
import { defineExporter } from '../../component/exporter.js';
import { Api, appendPath } from '../../http/api.js';
import { extraHeaders, httpUrl, revealHeaders } from '../../http/settings.js';
import { otlpPost } from '../channels/otlp-post.js';
import { forwardSpans, spansChannel } from '../channels/spans.js';
import { DELIVERED, firstThatFit, PARTIAL, sendTogether } from '../sending.js';
import { exporterSettings, requestTimeout } from '../settings.js';
import { resultsOf } from './results.js';

const MAX_REQUEST_BYTES = 2 ** 20;
const NO_LOGS =
  'Check the endpoint, which must be OTLP over HTTP. For a backend that takes no logs, set "results: false"';

export const otlp = defineExporter({
  type: 'otlp',
  summary:
    'Sends each result as a `gen_ai.evaluation.result` log event on the scored span, over OTLP/HTTP, at least once. See [Platforms](../platforms.md#otlp).',
  config: z
    .strictObject({
      endpoint: httpUrl.describe('The base URL. `/v1/logs` and `/v1/traces` are added to it.'),
      headers: extraHeaders.describe('Added to each request.'),
      results: z
        .boolean()
        .default(true)
        .describe('Sends scores as log events. Turn it off for a backend that takes only spans.'),
      forward_spans: forwardSpans,
      encoding: z.enum(['protobuf', 'json']).default('protobuf').describe('How requests are encoded.'),
      compression: z.enum(['none', 'gzip']).default('none').describe('How requests are compressed.'),
      timeout: requestTimeout,
      ...exporterSettings,
    })
    .refine(
      ({ results, forward_spans }) => results || forward_spans,
      'with neither results nor forward_spans, it would send nothing',
    ),
  examples: [{ endpoint: 'http://collector:4318', forward_spans: true }],
  create({ endpoint, headers, results, forward_spans, encoding, compression, timeout }, context) {
    const { clock } = context;
    const postOf = (signal: 'logs' | 'traces', notFound: string) => {
      const api = new Api({
        name: 'the OTLP backend',
        urlOf: (path) => appendPath(endpoint.reveal(), path, /\/v1(\/(traces|logs))?$/),
        headers: revealHeaders(headers),
        secrets: Object.values(revealHeaders(headers)),
        advice: {
          401: 'Check headers',
          403: 'Check headers',
          404: notFound,
          405: notFound,
          415: 'Try the other encoding',
        },
        clock,
        timeout,
        retries: 0,
      });
      return otlpPost({ api, path: `/v1/${signal}`, signal, encoding, compression }, context);
    };
    const postResults = postOf('logs', NO_LOGS);
    const postSpans = postOf('traces', 'Check the endpoint, which must be OTLP over HTTP');

    return {
      batchSize: 1000,
      select: (run) => (results ? resultsOf(run, clock.date()) : []),
      async send(batch) {
        await sendTogether(firstThatFit(batch.records<object>(), MAX_REQUEST_BYTES), async (records) => {
          await postResults(records.map(({ value }) => value));
          for (const record of records) record.settle(DELIVERED);
        });
        return PARTIAL;
      },
      sideChannels: { spans: forward_spans ? spansChannel(postSpans, context) : undefined },
      async check() {
        if (results) await postResults([]);
        if (forward_spans) await postSpans([]);
        return [];
      },
    };
  },
});
