import { execFile } from 'node:child_process';
import { createReadStream } from 'node:fs';
import { loadavg } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { configured, eventually, start } from '../support/faults/child.js';
import { IS_LONG, scaled } from '../support/faults/scale.js';

const SENDERS = fileURLToPath(new URL('../support/faults/burst-senders.js', import.meta.url));
const SPANS_PER_TRACE = 4;
const BURST = {
  textBytes: 600,
  ...scaled({ exporters: 8, perSecond: 500, seconds: 3 }, { exporters: 40, perSecond: 2500, seconds: 20 }),
};

const README_CHECKS = {
  no_errors: {},
  pii: {},
  cost: { max_usd: 0.25 },
  latency: { max: '30s' },
  tool_call: { when: 'service == "support-agent"', allowed_tools: ['lookup_order', 'issue_refund'] },
  'budget/per_run': { key: 'trace_id', limit_usd: 2 },
};

async function countLines(path, keyOf) {
  const counts = {};
  for await (const line of createInterface({ input: createReadStream(path) })) {
    const key = keyOf(JSON.parse(line));
    if (key !== undefined) counts[key] = (counts[key] ?? 0) + 1;
  }
  return counts;
}

test('a burst from real SDKs is taken onto disk, and every trace fails the cost limit that it broke', async () => {
  // In the short version a processor holds scoring back until the burst is over, so it is a burst on any machine.
  const directory = configured({
    processors: { ...scaled({ throttle: { per_second: 20 } }, {}), ...README_CHECKS, redact: {} },
    exporters: {
      console: {},
      jsonl: { path: 'scores.jsonl' },
      'jsonl/rows': { path: 'rows.jsonl', records: 'rows' },
    },
    service: scaled({ limits: { span_memory: '256KiB' } }, {}),
  });
  const running = await start(directory, scaled({ preload: 'traps.js' }, {}));
  const peak = { lagSeconds: 0, probeMs: 0 };
  const watching = setInterval(async () => {
    const began = performance.now();
    const read = await running.metrics().catch(() => () => 0);
    peak.probeMs = Math.max(peak.probeMs, Math.round(performance.now() - began));
    peak.lagSeconds = Math.max(peak.lagSeconds, read('lag_seconds'));
  }, 500);
  onTestFinished(() => clearInterval(watching));

  const argument = JSON.stringify({ url: running.urls.http, ...BURST });
  const sent = JSON.parse((await promisify(execFile)(process.execPath, [SENDERS, argument], { env: {} })).stdout);
  const load = loadavg()[0];
  if (!IS_LONG) {
    await eventually(() => expect(peak.lagSeconds).toBeGreaterThan(3));
    process.kill(running.pid, 'SIGUSR2');
  }
  const count = await running.idle();

  const verdicts = await countLines(join(directory, 'scores.jsonl'), ({ name, passed }) =>
    name === 'cost' ? String(passed) : undefined,
  );
  const calls = await countLines(join(directory, 'rows.jsonl'), ({ llm_calls }) => llm_calls);
  const refused = count('requests_total', { outcome: 'busy' });
  const peakMiB = count('process_peak_resident_memory_bytes') / 2 ** 20;
  console.info({ sent, refused, verdicts, calls, ...peak, peakMiB, load });
  const traces = BURST.perSecond * BURST.seconds;
  expect([refused, sent.delivered]).toEqual([0, traces * SPANS_PER_TRACE]);
  expect([verdicts, calls]).toEqual([{ false: traces }, { 2: traces }]);
});
