import { join } from 'node:path';
import { ROOT } from '../support/files.js';
import { startLangfuse } from '../support/platforms/langfuse.js';
import { judgeAt } from '../support/servers.js';
import { agent, refundRun, user } from '../support/spans.js';

// write-storage.ts, which writes the archived storage directories, shares these with the test that opens them.

export const ARCHIVES = join(ROOT, 'test/fixtures/storage');

/** A bookmark holds its file's absolute path. On Linux, this path is the same wherever the archive is unpacked. */
export const SCORES = process.platform === 'linux' ? '/proc/self/cwd/scores.jsonl' : 'scores.jsonl';

export function turn(trace, session, answer = `Answer ${trace}`) {
  const attributes = { 'session.id': session, 'user.id': 'ada' };
  return [
    ...refundRun(trace, answer).slice(0, 3),
    agent(1, { trace, input: 'Refund A-1.', output: answer, attributes }),
  ];
}

export async function sectionsFor(judge, backend) {
  const langfuse = await startLangfuse();
  langfuse.datasets.push({ id: 'd', name: 'golden' });
  langfuse.putItem({ datasetName: 'golden', input: [user('Refund A-1.')], expectedOutput: 'Done.', metadata: null });
  return {
    judges: { main: judgeAt(judge, { timeout: '1h', cache: '7d', cap: { limit_usd: 1, window: '1d' } }) },
    processors: {
      references: { langfuse: { ...langfuse.settings, dataset: 'golden' } },
      no_errors: {},
      'budget/user': { key: 'user_id', limit_usd: 0.05, window: '1d' },
      llm_judge: { criteria: 'Is good.' },
      'alert/judged': { score: 'llm_judge', threshold: 0.7, min_count: 8, window: '1d' },
      'expression/calls': { level: 'session', expression: 'size(tool_calls)' },
    },
    exporters: {
      jsonl: { path: SCORES },
      otlp: { endpoint: backend.url, encoding: 'json', forward_spans: true },
    },
    service: { assembly: { remember: '1d' }, sessions: { idle: '2m', remember: '10m' } },
  };
}
