import { z } from 'zod';
import { spanCondition } from '../cel/span-condition.js';
import { duration, endpoint, fraction, isLoopback, period, secret, section, size } from '../component/settings.js';
import { clusterSettings } from './cluster-settings.js';

export const DEFAULT_ADMIN_ENDPOINT = { host: 'localhost', port: 4320 };

export const storageDirectory = z
  .string()
  .min(1)
  .default('.evalcol')
  .describe('Where accepted spans and undelivered results are kept.');

/** The `service` block. */
export const serviceSettings = section({
  storage: section({
    directory: storageDirectory,
    max_size: size.prefault('4GiB').describe('Disk for the spans of open traces. Beyond it, senders get 503.'),
    min_free: size
      .prefault('64MiB')
      .describe('Senders get 503 when the disk has less than this free, so that scoring can go on.'),
  }),
  admin: section({
    endpoint: endpoint
      .optional()
      .describe(
        'Serves the probes, `/metrics`, the API and the dashboard. If unset: `localhost:4320`, or nowhere if that is taken.',
      ),
    token: secret
      .optional()
      .describe('Asked of all but the probes, as `Authorization: Bearer`. Needed beyond loopback.'),
  }).refine(({ endpoint, token }) => !endpoint || token || isLoopback(endpoint.host), {
    path: ['endpoint'],
    message:
      'the admin port shows prompts, so beyond loopback it needs service.admin.token. Set that, or use "localhost"',
  }),
  history: section({
    enabled: z.boolean().default(true).describe('Keep what became of recent traces, for `explain` and the dashboard.'),
    max_age: period.prefault('1d').describe('How long a trace is kept.'),
    max_size: size.prefault('64MiB').describe('Disk for all of it. The oldest goes first.'),
    content_per_second: z
      .number()
      .min(0)
      .default(1)
      .describe('How many failing traces a second, and how many others, keep their text and spans. With 0, none does.'),
  }),
  telemetry: section({
    traces: z
      .strictObject({
        endpoint: z.url({ protocol: /^https?$/ }).describe('An OTLP/HTTP address, without `/v1/traces`.'),
        headers: z.record(z.string(), secret).default({}).describe('Sent with each request.'),
        sample: fraction.default(1).describe('The share of spans to send.'),
      })
      .optional()
      .describe("Exports spans of evalcol's own work."),
  }),
  assembly: section({
    quiet: duration.prefault('6s').describe("The wait after a trace's last span, once its root is in."),
    rootless_quiet: duration.prefault('5m').describe('The wait without a root.'),
    tool_quiet: duration
      .prefault('30m')
      .describe('The wait without a root, when the last model call asked for a tool.'),
    max_age: duration.prefault('1h').describe('Ends every wait, counted from the first span. The row is flagged.'),
    remember: duration
      .prefault('1h')
      .describe('How long a late span is counted and left out, instead of starting a new trace.'),
    root_when: spanCondition
      .optional()
      .describe('A CEL condition over a span that replaces the rule for what a root is.'),
    finish_on_shutdown: z
      .enum(['rooted', 'all'])
      .default('rooted')
      .describe('Which open traces to score at shutdown. Choose `all` where the disk does not outlive the process.'),
  }),
  sessions: section({
    idle: duration
      .prefault('10m')
      .describe("The wait after a session's last turn, before it is scored at level `session`."),
    remember: duration.prefault('7d').describe("How long a scored session's turns are kept, in case it resumes."),
    max_size: size.prefault('1GiB').describe('Disk for turns. Near it, the oldest scored sessions give up theirs.'),
    max_session_size: size
      .prefault('32MiB')
      .describe('Further turns are left out, and the row is flagged `incomplete`.'),
  }),
  limits: section({
    span_memory: size.prefault('64MiB').describe("Memory for open traces' spans. The rest are read back from disk."),
    result_memory: size
      .prefault('128MiB')
      .describe('Memory for the results of open traces that are scored ahead, as they are under load.'),
    max_open_traces: z.int().positive().default(500_000).describe('Beyond it, a request with a new trace gets 503.'),
    max_spans_per_trace: z
      .int()
      .positive()
      .default(20_000)
      .describe('Further spans are rejected, and the row is flagged. Log records have ten times this limit.'),
    max_trace_size: size.prefault('256MiB').describe('The same, for the bytes of a trace.'),
  }),
  cluster: clusterSettings.optional().describe('Makes this process one of several. See [Scaling](../scaling.md).'),
  // Checked apart, against the components that the file defines.
  pipelines: z
    .unknown()
    .optional()
    .describe(
      "By name: lists of `receivers`, `processors` and `exporters`. If unset: one pipeline with everything, in the file's order.",
    ),
});

export type ServiceSettings = z.output<typeof serviceSettings>;
