import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { checkScores, EVALUATORS, ScoreFile, untilScored } from './scores.js';
import { hasProc, usageReader } from './usage.js';

export const MAIN = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const ANY_PORT = { endpoint: '127.0.0.1:0' };

/** Starts the built service in a directory of its own. `settings` go into the `service` block of its config. */
export async function startService({ quietMs, nodeOptions, processors = EVALUATORS }, settings = {}) {
  const directory = await mkdtemp(join(tmpdir(), 'evalcol-bench-'));
  const config = {
    receivers: { otlp: { protocols: { http: ANY_PORT } } },
    processors,
    exporters: { jsonl: { path: 'scores.jsonl' } },
    service: { admin: ANY_PORT, ...settings, assembly: { quiet: `${quietMs}ms`, ...settings.assembly } },
  };
  await writeFile(join(directory, 'evalcol.yaml'), JSON.stringify(config));
  const spawnedAt = performance.now();
  const child = spawn(process.execPath, [...nodeOptions, MAIN, 'run'], {
    cwd: directory,
    stdio: ['ignore', 'inherit', 'pipe'],
  });
  const ready = await new Promise((resolve, reject) => {
    child.once('exit', () => reject(new Error('the service ended before it was ready')));
    createInterface({ input: child.stderr }).on('line', (line) => {
      if (line.includes('"receivers"')) resolve(JSON.parse(line));
      else if (!line.includes('"level":"info"')) console.error(line);
    });
  });
  const startMs = performance.now() - spawnedAt;

  const metrics = async () => {
    const text = await (await fetch(`${ready.admin}/metrics`)).text();
    return (name) => Number(new RegExp(`^${name}.* (\\S+)$`, 'm').exec(text)?.[1] ?? 0);
  };
  // Without /proc, mapped files cannot be told from other memory.
  const ownUsage = async () => {
    const read = await metrics();
    return {
      cpu: read('process_cpu_seconds_total'),
      resident: read('process_resident_memory_bytes') / 1e6,
      unmapped: NaN,
    };
  };
  const scores = new ScoreFile(join(directory, 'scores.jsonl'));
  return {
    urls: [`${ready.receivers.otlp.http}/v1/traces`],
    admin: ready.admin,
    storage: join(directory, '.evalcol'),
    startMs,
    scores,
    metrics,
    usage: hasProc ? usageReader(child.pid) : ownUsage,
    settled: (traces) => untilScored([scores], traces),
    check: (traces) => checkScores([scores], traces),
    async stop() {
      scores.close();
      if (child.kill()) await once(child, 'exit');
      await rm(directory, { recursive: true, force: true });
    },
  };
}

/** Calls `use` with the `--endpoint` server, or else with a new service that is stopped afterwards. */
export async function withTarget(options, settings, use) {
  if (options.endpoint) return use(options.endpoint);
  const service = await startService(options, settings);
  return use(service).finally(service.stop);
}
