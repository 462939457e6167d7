import { z } from 'zod';
import { spanCondition } from '../cel/span-condition.js';
import { duration, endpoint, fraction, isLoopback, period, secret, section, size } from '../component/settings.js';
import { clusterSettings } from './cluster-settings.js';

export const DEFAULT_ADMIN_ENDPOINT = { host: 'localhost', port: 4320 };

export const storageDirectory = z
  .string()
  .min(1)
  .default('.evalcol')
  .describe('The directory that holds accepted spans and undelivered results.');

export const PIPELINES_DESCRIPTION =
  "Named pipelines, each with lists of `receivers`, `processors` and `exporters`. By default there is one pipeline with every component, in the file's order.";

/** The `service` block. */
export const serviceSettings = section({
  storage: section({
    directory: storageDirectory,
    max_size: size
      .prefault('4GiB')
      .describe('Disk space for the spans of open traces and of the backlog. When it is full, senders get 503.'),
    min_free: size
      .prefault('64MiB')
      .describe('Senders get 503 when free disk space falls below this, which leaves room for scoring to continue.'),
  }),
  admin: section({
    endpoint: endpoint
      .optional()
      .describe(
        'The address for health probes, `/metrics`, the API and the dashboard. If unset, evalcol tries `localhost:4320`, and runs without an admin port if that is in use.',
      ),
    token: secret
      .optional()
      .describe('A bearer token that every request for data must send. Required if `endpoint` is not on loopback.'),
  }).refine(({ endpoint, token }) => !endpoint || token || isLoopback(endpoint.host), {
    path: ['endpoint'],
    message:
      'the admin port shows prompts, so beyond loopback it needs service.admin.token. Set that, or use "localhost"',
  }),
  history: section({
    enabled: z.boolean().default(true).describe('Record what happened to each trace, for `explain` and the dashboard.'),
    max_age: period.prefault('1d').describe('How long a trace stays in the history.'),
    max_size: size.prefault('64MiB').describe('Disk space for the history. The oldest traces are deleted first.'),
    content_per_second: z
      .number()
      .min(0)
      .default(1)
      .describe(
        'How many traces per second keep their text and spans. The rate applies separately to failing traces and to the rest. With 0, none does.',
      ),
  }),
  telemetry: section({
    traces: z
      .strictObject({
        endpoint: z.url({ protocol: /^https?$/ }).describe('An OTLP/HTTP address, without `/v1/traces`.'),
        headers: z.record(z.string(), secret).default({}).describe('HTTP headers to send with each request.'),
        sample: fraction.default(1).describe('The fraction of spans to send.'),
      })
      .optional()
      .describe("Where to export spans that trace evalcol's own work."),
  }),
  assembly: section({
    quiet: duration.prefault('6s').describe('A trace that has its root span closes after this long with no new span.'),
    rootless_quiet: duration
      .prefault('5m')
      .describe(
        'Replaces `quiet` for a trace whose root span has not arrived. Any other missing parent is awaited as long.',
      ),
    tool_quiet: duration
      .prefault('30m')
      .describe("Replaces `rootless_quiet` when the trace's last model call asked for a tool."),
    max_age: duration
      .prefault('1h')
      .describe('A trace still open this long after its first span is closed and flagged.'),
    remember: duration
      .prefault('1h')
      .describe('How long after a trace first closes a late span revises its scores. A later one starts a new trace.'),
    max_kept_size: size
      .prefault('512MiB')
      .describe(
        'Disk space for the raw spans of scored traces, which are kept for `remember`. Without them, a late span can fail a run or withdraw its passes, but not confirm them.',
      ),
    max_revisions: z
      .int()
      .nonnegative()
      .default(20)
      .describe(
        "How many times a trace is scored again. A late span after that withdraws the trace's passes for good.",
      ),
    root_when: spanCondition
      .optional()
      .describe('A CEL condition that says which span is the root. It replaces the built-in rule.'),
    finish_on_shutdown: z
      .enum(['rooted', 'all'])
      .default('rooted')
      .describe(
        'Which open traces to score at shutdown: those that have their root span, or all. Choose `all` if the disk does not outlive the process.',
      ),
  }),
  sessions: section({
    idle: duration
      .prefault('10m')
      .describe('A session is scored, by evaluators at level `session`, after this long with no new turn.'),
    remember: duration.prefault('7d').describe("How long a scored session's turns are kept, in case it resumes."),
    max_size: size
      .prefault('1GiB')
      .describe("Disk space for sessions' turns. When it is nearly full, the oldest scored sessions lose their turns."),
    max_session_size: size
      .prefault('32MiB')
      .describe('The size limit of one session. Further turns are left out, and its row is flagged `incomplete`.'),
  }),
  limits: section({
    span_memory: size.prefault('64MiB').describe("Memory for open traces' spans. The excess is read back from disk."),
    result_memory: size
      .prefault('128MiB')
      .describe(
        'Memory for the results of speculative scoring, which scores traces before they close when under load.',
      ),
    max_lag: period
      .prefault('5m')
      .describe('Spans that cannot be scored at once wait on disk. When scoring is this far behind, senders get 503.'),
    max_open_traces: z
      .int()
      .positive()
      .default(500_000)
      .describe('At this limit, a request with a new trace gets 503.'),
    max_spans_per_trace: z
      .int()
      .positive()
      .default(20_000)
      .describe('Spans beyond this are rejected, and the row is flagged. The limit on log records is ten times this.'),
    max_trace_size: size
      .prefault('256MiB')
      .describe('Spans beyond this total size are rejected, and the row is flagged.'),
  }),
  cluster: clusterSettings.optional().describe('Runs this process in a cluster. See [Scaling](../scaling.md).'),
  // `readPipelines` checks this against the components that the file defines.
  pipelines: z.unknown().optional().describe(PIPELINES_DESCRIPTION),
});

export type ServiceSettings = z.output<typeof serviceSettings>;
