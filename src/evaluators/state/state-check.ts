import { z } from 'zod';
import { databaseSetting } from '../../databases/database.js';
import { send, textOf } from '../../http/request.js';
import { extraHeaders, revealHeaders } from '../../http/settings.js';
import type { Clock } from '../../lib/clock.js';
import { parseExactly } from '../../lib/exact-json.js';
import { type Fields, isFields, parseJson } from '../../lib/json.js';
import type { Row } from '../../model/row.js';
import { valueAt } from '../../state-diff/condition.js';
import { checkColumns, judgeDiff } from '../../state-diff/engine.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { mayBacktrack, rowFilterSettings, type Spec } from '../../state-diff/spec.js';
import { defineSlowEvaluator } from '../define.js';
import { parametersFrom, queryTemplate, urlFrom, urlTemplate } from './placeholders.js';
import { errorHandler, valuesFor, verdictOf } from './verdicts.js';
import { laneSettings, stateWorkers } from './workers.js';

const settings = z
  .strictObject({
    database: databaseSetting.optional().describe('The database for `query`: a `postgres://` URL, or an SQLite file.'),
    query: queryTemplate.optional().describe('One SELECT. Each `{{ CEL }}` is bound as a parameter.'),
    url: urlTemplate
      .optional()
      .describe('Instead of `query`: a URL that answers a GET with JSON. Each `{{ CEL }}` is escaped as one segment.'),
    headers: extraHeaders.describe('Headers to send with the request to `url`.'),
    rows_at: z.string().min(1).optional().describe('The path to the rows in the JSON reply, such as `data.items`.'),
    assertions: z
      .array(z.strictObject(rowFilterSettings))
      .min(1)
      .prefault([{}])
      .describe('Each has a `where`, an `expected_count` and a `description`. By default, a row must exist.'),
    max_rows: z.int().positive().default(10_000).describe('With more rows than this, the score is skipped.'),
    ...laneSettings,
  })
  .refine(
    ({ database, query, url }) => (url ? !database && !query : database && query),
    'give a database and a query, or else a url',
  );

type Settings = z.output<typeof settings>;

export const stateCheck = defineSlowEvaluator({
  type: 'state_check',
  summary:
    'Checks the current contents of a database or an HTTP API, with the predicates of `state_diff`. See [State](../state.md).',
  scoreType: 'numeric',
  config: settings,
  examples: [
    {
      database: 'shop.db',
      query: 'SELECT status FROM tickets WHERE id = {{ attributes["ticket.id"] }}',
      assertions: [{ where: { status: 'closed' }, expected_count: 1 }],
    },
  ],
  evidence: { reads: [] },
  slowWork(config, context) {
    const { query, url, timeout, max_rows } = config;
    const access = { database: config.database?.reveal() ?? '', timeout };
    const workers = stateWorkers(context, timeout);
    const failed = errorHandler(context);
    // The diff engine is reused by treating every row that is found as a row added to an empty table.
    const spec: Spec = {
      assertions: config.assertions.map(({ description = 'matching rows', ...selection }) => {
        return { ...selection, description, diff_type: 'added', entity: '', ignore: [] };
      }),
    };

    const select = (parameters: unknown[]) => workers.run('select', access, query?.parts ?? [], parameters, max_rows);

    const resultFor = async (row: Row) => {
      const values = valuesFor(spec, row);
      const found = url
        ? await fetchRows(urlFrom(row, url), config, context.clock)
        : await select(parametersFrom(row, query?.expressions ?? []));
      const diff = { inserts: found.map((each) => ({ ...each, __table__: '' })), updates: [], deletes: [] };
      if (query) checkColumns(spec, diff);
      return mayBacktrack(spec) ? workers.run('judge', spec, diff, values) : judgeDiff(spec, diff, values);
    };
    return {
      concurrency: config.concurrency,
      quota: config.queue.max_size,
      evaluate: async (row) => [await resultFor(row).then(verdictOf, failed)],
      check: query && (() => select(query.expressions.map(() => null)).then(() => [])),
      close: workers.close,
    };
  },
});

async function fetchRows(url: URL, { headers, rows_at, timeout, max_rows }: Settings, clock: Clock): Promise<Fields[]> {
  const allHeaders = { accept: 'application/json', ...revealHeaders(headers) };
  const reply = await send({ method: 'GET', url, headers: allHeaders }, clock, timeout);
  if (reply.status === 404 || reply.status === 410) return [];
  if (reply.status !== 200) throw new Error(`the server answered HTTP ${reply.status}`);
  const text = textOf(reply);
  if (parseJson(text) === undefined) throw new Error('the reply is not JSON');
  const rows = [rows_at ? valueAt(parseExactly(text), rows_at) : parseExactly(text)].flat();
  if (!rows.every(isFields))
    throw new Error(`the reply has no object or list of objects${rows_at ? ` at ${rows_at}` : ''}`);
  if (rows.length > max_rows) throw new Inconclusive(`the reply has over ${max_rows} rows (max_rows)`);
  return rows;
}
