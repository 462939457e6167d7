import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type AdminServer, startAdmin } from '../../admin/server.js';
import { describeAlert } from '../../exporters/alert-text.js';
import { outcomeOf } from '../../exporters/console.js';
import type { Row } from '../../model/row.js';
import type { Alert, Score } from '../../model/score.js';
import { type Service, startService } from '../../service/service.js';
import { requireConfig } from '../config-file.js';
import { processHost, stopRequested } from '../host.js';
import { formatTable } from '../table.js';
import { type Agent, startRefundAgent } from './refund-agent.js';
import { MODEL, RUNAWAY, TICKETS, ticketNumbered } from './scripted-model.js';

const CONFIG = fileURLToPath(new URL('../../../config/demo.yaml', import.meta.url));

const ALL_TICKETS = [...TICKETS, RUNAWAY];
const EVERY_MS = 700;
const FIRST_BURST = 24;

export async function demo(options: { keep?: boolean }): Promise<void> {
  const stop = Promise.race([stopRequested(), once(process, 'SIGHUP')]);
  const directory = await mkdtemp(join(tmpdir(), 'evalcol-demo-'));
  let service: Service | undefined;
  let admin: AdminServer | undefined;
  let agent: Agent | undefined;
  try {
    const { config } = await requireConfig(CONFIG, { directory });
    const host = processHost('warn');
    service = await startService(config, host);
    admin = await startAdmin({ endpoint: { host: '127.0.0.1', port: 0 } }, host, async () => service);
    const url = service.urls.otlp?.http ?? '';
    console.error(
      `evalcol is listening on ${url}. A refund agent is sending it spans through the OpenTelemetry SDK…\n`,
    );

    agent = startRefundAgent(url, admin.url);
    await Promise.all(ALL_TICKETS.map(agent.handle));
    await agent.flush();
    while (service.status().openTraces > 0)
      await Promise.race([sleep(50), service.failed.then((error) => Promise.reject(error))]);
    await service.settled();
    const [rows, scores, alerts] = await Promise.all([
      readLines<Row>(directory, 'rows.jsonl'),
      readLines<Score>(directory, 'scores.jsonl'),
      readLines<Alert>(directory, 'alerts.jsonl'),
    ]);
    console.log(report(rows, scores, alerts));

    if (options.keep) {
      console.error(
        `\nDashboard: ${admin.url}/\nSample traffic keeps coming, and a mock judge scores it.\nStill listening. Set OTEL_EXPORTER_OTLP_ENDPOINT=${url}, and watch ${join(directory, 'scores.jsonl')}. Ctrl-C stops.`,
      );
      const stopped = new AbortController();
      void stop.then(() => stopped.abort());
      await trickle(agent, stopped.signal);
    } else console.error('\nTo score your own agent: evalcol run');
  } finally {
    await agent?.close();
    await service?.stop();
    await admin?.close();
    await rm(directory, { recursive: true, force: true });
  }
}

async function readLines<Line>(directory: string, name: string): Promise<Line[]> {
  const text = await readFile(join(directory, name), 'utf8');
  const lines = text.trimEnd().split('\n');
  return lines.map((line) => JSON.parse(line));
}

function report(unsorted: readonly Row[], scores: readonly Score[], alerts: readonly Alert[]): string {
  const place = (row: Row) => ALL_TICKETS.findIndex(({ question }) => question === row.input);
  const rows = unsorted.toSorted((a, b) => place(a) - place(b));
  const scoresOf = (row: Row) => scores.filter(({ row_id }) => row_id === row.id);
  const table = [
    ['#', 'ticket', ...new Set(scores.map(({ name }) => name))],
    ...rows.map((row, index) => [String(index + 1), row.input ?? '', ...scoresOf(row).map(outcomeOf)]),
  ];
  const reasons = rows.flatMap((row, index) =>
    scoresOf(row).flatMap(({ name, passed, comment }) => (passed ? [] : [`${index + 1}  ${name}: ${comment}`])),
  );
  return [
    ...formatTable(table),
    '',
    ...reasons,
    '',
    ...alerts.map((alert) => `ALERT  ${describeAlert(alert)}`),
    ...rows.flatMap(({ id, llm_calls }, index) =>
      alerts.some(({ key }) => key === id)
        ? [
            `Run ${index + 1} was still going. It asked the admin port, and stopped after ${llm_calls} of its ${RUNAWAY.replies.length} scripted calls.`,
          ]
        : [],
    ),
    '',
    `The model is scripted, and priced as ${MODEL}. The spans, the pipeline and the scores are real.`,
  ].join('\n');
}

/** Sends the agent tickets until the signal aborts. */
async function trickle(agent: Agent, signal: AbortSignal): Promise<void> {
  await Promise.all(Array.from({ length: FIRST_BURST }, (_, number) => agent.handle(ticketNumbered(number))));
  for (let number = FIRST_BURST; !signal.aborted; number++)
    await Promise.all([agent.handle(ticketNumbered(number)), sleep(EVERY_MS, undefined, { signal }).catch(() => {})]);
}
