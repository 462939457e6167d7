import { askAdmin } from '../admin/admin-file.js';
import type { Explanation, SpanOutline } from '../admin/api.js';
import { dollars } from '../component/settings.js';
import { describeAlert } from '../exporters/alert-text.js';
import { printable } from '../exporters/console.js';
import { SetupError } from '../lib/errors.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { asText, dig } from '../lib/json.js';
import { locateStorage } from './config-file.js';
import { formatTable } from './table.js';

const TIMEOUT_MS = 30_000;
const MAX_TEXT_LENGTH = 300;
const MAX_SPANS = 50;
const MAX_INDENT = 10;

export async function explain(traceId: string, options: { config?: string; json?: boolean }): Promise<void> {
  const { storage } = locateStorage(options.config);
  const path = `/api/traces/${encodeURIComponent(traceId)}`;
  const reply = await askAdmin(storage, path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  const body: unknown = await reply
    ?.text()
    .then(parseExactly)
    .catch(() => undefined);
  if (!reply || body === undefined)
    throw new SetupError(
      `No running evalcol answers for ${storage} (service.storage.directory). Start it with "evalcol run", or name its config with --config`,
    );
  if (!reply.ok)
    throw new SetupError(printable(asText(dig(body, 'error')) ?? `The admin port answered ${reply.status}`));
  const explanation = body as Explanation;
  const page = `${new URL(reply.url).origin}/#/traces/${explanation.trace_id}`;
  if (options.json) console.log(stringifyJson(explanation));
  else console.log([...describe(explanation), '', page].map(printable).join('\n'));
}

function describe(trace: Explanation): string[] {
  const { trace_id, state, why, span_count, finished_at, notes, row, spans, evaluators, deliveries, alerts } = trace;
  const tables = {
    Evaluators: evaluators.map(({ name, outcome, why }) => [name, outcome.replace('_', ' '), why]),
    Deliveries: deliveries.map(({ exporter, status, why }) => [exporter, status.replaceAll('_', ' '), why]),
    Alerts: alerts.map((alert) => [describeAlert(alert)]),
    Row: row ? rowTable(row) : [],
    Sources: trace.sources.map(({ field, span_name, attributes, note = '' }) => [
      field,
      span_name,
      attributes.join(', '),
      note,
    ]),
    'Attributes that were not read': trace.unread.map(({ field, span_name, key }) => [`${field}?`, span_name, key]),
    Spans: spanTable(spans.slice(0, MAX_SPANS)),
  };
  const section = ([heading, table]: [string, string[][]]) =>
    table.length === 0 ? [] : ['', heading, ...formatTable(table.map((cells) => cells.map(oneLine))).map(indent)];
  const when = finished_at === null ? '' : ` at ${new Date(finished_at).toISOString()}`;
  const unlisted = span_count - Math.min(spans.length, MAX_SPANS);
  return [
    `Trace ${trace_id}: ${state}${when}, with ${span_count} span(s).`,
    why,
    ...notes.map(oneLine),
    ...Object.entries(tables).flatMap(section),
    ...(spans.length > 0 && unlisted > 0 ? [indent(`and ${unlisted} more`)] : []),
    ...(trace.suggested_config === null
      ? []
      : [
          '',
          'To read those attributes, check these lines and add them to the config:',
          '',
          ...trace.suggested_config.split('\n'),
        ]),
  ];
}

const indent = (line: string) => `  ${line}`;
const oneLine = (text: string) => text.replace(/[\r\n\t]+/g, ' ');

function rowTable(row: NonNullable<Explanation['row']>): string[][] {
  const { service, session_id, input, output, tool_calls, resumed_tool_calls, models, latency_ms, cost_usd, flags } =
    row;
  const facts = {
    ...{ service, session_id, input, output },
    resumed_tool_calls: resumed_tool_calls?.map(({ name }) => name).join(', '),
    tool_calls: tool_calls?.map(({ name }) => name).join(', '),
    models: models?.join(', '),
    latency: latency_ms == null ? 'unknown' : `${latency_ms} ms`,
    cost: cost_usd == null ? 'unknown' : dollars(cost_usd),
    flags: flags?.join(', '),
  };
  return Object.entries(facts).flatMap(([name, text]) =>
    text ? [[name, text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text]] : [],
  );
}

function spanTable(spans: readonly SpanOutline[]): string[][] {
  const depths = new Map<string | null, number>();
  return spans.map(({ span_id, parent_span_id, name, kind, duration_ms, error }) => {
    const depth = Math.min((depths.get(parent_span_id) ?? -1) + 1, MAX_INDENT);
    depths.set(span_id, depth);
    return ['  '.repeat(depth) + name, kind ?? '', `${Math.round(duration_ms)} ms`, error ? `failed: ${error}` : ''];
  });
}
