import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { readLines } from '../files.js';
import { itemsOf } from '../otlp.js';
import { judgeAt, promptOf, startServer, verdict } from '../servers.js';
import { dice } from './scale.js';
import { TENANTS } from './workload.js';

export const JUDGE_CONCURRENCY = 4;
const BUDGETS = {
  'budget/run': { key: 'trace_id', limit_usd: 0.012 },
  'budget/tenant': { key: 'attributes["tenant.id"]', limit_usd: 0.2, warn_at: [0.5] },
  'budget/all': { limit_usd: 1e6 },
};

/** Returns the scores that an `otlp` exporter has posted to a server as JSON, including repeats. */
export function deliveredScores({ requests }) {
  return requests
    .flatMap(({ url, body }) => (url === '/v1/logs' ? itemsOf(body) : []))
    .map(({ traceId, attributes }) => {
      const textOf = (wanted) => attributes.find(({ key }) => key === wanted).value.stringValue;
      return { id: textOf('evalcol.score.id'), name: textOf('gen_ai.evaluation.name'), trace_id: traceId };
    });
}

/**
 * Starts a mock judge and a mock backend on loopback, and returns them with the config `sections` that use them. The
 * judge's API key is the variable PROCESS_NUMBER, so that each call shows which process made it.
 */
export async function startMocks(judgeSettings = {}, { hasBudgets = true } = {}) {
  const { below } = dice('latency');
  const judge = await startServer(() => sleep(below(8), verdict(true)));
  const backend = await startServer(() => sleep(below(8)));
  return {
    judge,
    backend,
    sections: {
      judges: {
        main: judgeAt(judge, { api_key: '${env:PROCESS_NUMBER:-0}', concurrency: JUDGE_CONCURRENCY, ...judgeSettings }),
      },
      processors: {
        no_errors: {},
        llm_judge: { criteria: 'Is good.' },
        ...(hasBudgets ? BUDGETS : { 'cost/run': { max_usd: 0.012 } }),
      },
      exporters: {
        jsonl: { path: 'scores.jsonl' },
        'jsonl/rows': { path: 'rows.jsonl', records: 'rows' },
        'jsonl/alerts': { path: 'alerts.jsonl', records: 'alerts' },
        otlp: { endpoint: backend.url, encoding: 'json' },
      },
      service: { assembly: { quiet: '50ms' } },
    },

    /** Collects the output for `audit`. The service must be idle, and `get` must query its admin port. */
    async observed(directories, { get }) {
      const lines = (file) => [directories].flat().flatMap((directory) => readLines(join(directory, file)));
      const spent = async (budget, key) => [
        key,
        Math.round((await get(`/budgets/${budget}?key=${key}`)).spent_usd * 1e9),
      ];
      return {
        rows: lines('rows.jsonl'),
        scores: lines('scores.jsonl'),
        alerts: lines('alerts.jsonl'),
        delivered: deliveredScores(backend),
        spent:
          hasBudgets &&
          Object.fromEntries(await Promise.all([spent('all', 'all'), ...TENANTS.map((key) => spent('tenant', key))])),
        judgeCalls: judge.requests.map((call) => ({
          caller: call.headers.authorization,
          about: /Refunded A-\d+/.exec(promptOf(call))[0],
        })),
      };
    },
  };
}
