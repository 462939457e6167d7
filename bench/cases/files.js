import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createWriteStream } from 'node:fs';
import { mkdtemp, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { MAIN } from '../service.js';

const ROWS = 1_000_000;
const MAX_MEGABYTES = 400;
const CONFIG = 'processors: { pii: {}, cost: { max_usd: 0.25 }, task_completion: {} }';
const PEAK_PROBE = `process.on('exit', () => require('node:fs').writeFileSync('usage.json', JSON.stringify(process.resourceUsage())))`;

const record = (number) => ({
  id: `refund-case-${number}`,
  input: `Where is my order A-${number}, and can I have a refund?`,
  output: `Order A-${number} is refunded.\nThe money is back in three business days.`,
  must_include: 'refunded',
  cost_usd: (number % 1000) / 10_000,
});
const quoted = (values) => `${values.map((value) => `"${value}"`).join(',')}\n`;

const FILES = {
  jsonl: { file: 'rows.jsonl', head: '', line: (row) => `${JSON.stringify(row)}\n` },
  csv: { file: 'rows.csv', head: quoted(Object.keys(record(0))), line: (row) => quoted(Object.values(row)) },
};

function* chunksOf({ head, line }) {
  yield head;
  for (let from = 0; from < ROWS; from += 1000)
    yield Array.from({ length: 1000 }, (_, index) => line(record(from + index))).join('');
}

/** Runs `eval` on a million rows and prints its memory and CPU use. Throws on a lost row or too much memory. */
export const rows = (syntax) => (options) => measure(FILES[syntax], options);

async function measure(scenario, { nodeOptions }) {
  const cwd = await mkdtemp(join(tmpdir(), 'evalcol-bench-'));
  try {
    await pipeline(chunksOf(scenario), createWriteStream(join(cwd, scenario.file)));
    await writeFile(join(cwd, 'evalcol.yaml'), CONFIG);
    await writeFile(join(cwd, 'probe.cjs'), PEAK_PROBE);
    const command = [
      ...nodeOptions,
      '--require',
      './probe.cjs',
      MAIN,
      'eval',
      scenario.file,
      '--json',
      '--no-progress',
    ];
    const child = spawn(process.execPath, command, { cwd, stdio: ['ignore', 'pipe', 'inherit'] });
    const [summary, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
    if (code !== 0 || JSON.parse(summary).rows !== ROWS) throw new Error(`eval did not score every row: ${summary}`);

    const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(await readFile(join(cwd, 'usage.json'), 'utf8'));
    const peak = Math.round((maxRSS * 1024) / 1e6);
    if (peak >= MAX_MEGABYTES) throw new Error(`${scenario.file} took ${peak} MB, and the limit is ${MAX_MEGABYTES}`);
    const size = Math.round((await stat(join(cwd, scenario.file))).size / 1e6);
    const seconds = Math.round((userCPUTime + systemCPUTime) / 1e6);
    console.log(
      `eval of a million rows, ${scenario.file} (${size} MB): peak memory ${peak} MB, ${seconds} CPU-seconds`,
    );
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}
