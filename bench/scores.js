import { closeSync, createReadStream, existsSync, openSync, readSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { leaks, traceId } from './workload.js';

export const EVALUATORS = {
  no_errors: null,
  pii: null,
  cost: { max_usd: 0.25 },
  latency: { max: '30s' },
  tool_call: { allowed_tools: ['lookup_order', 'issue_refund'] },
};
const NAMES = Object.keys(EVALUATORS);
const POLL_MS = 4;
const TIMEOUT_MS = 120_000;
const NEWLINE = 10;

/** Records when each line of a score file appears. Lines are parsed only afterwards, so as not to slow the service. */
export class ScoreFile {
  lines = 0;
  /** The line count over time, oldest first. */
  growth = [];
  #descriptor;
  #buffer = Buffer.alloc(2 ** 20);
  #polling = setInterval(() => this.#poll(), POLL_MS);

  constructor(path) {
    this.path = path;
  }

  close() {
    clearInterval(this.#polling);
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
  }

  #poll() {
    if (this.#descriptor === undefined && !existsSync(this.path)) return;
    this.#descriptor ??= openSync(this.path, 'r');
    const next = () => this.#buffer.subarray(0, readSync(this.#descriptor, this.#buffer));
    for (let bytes = next(); bytes.length > 0; bytes = next()) {
      for (let at = bytes.indexOf(NEWLINE); at >= 0; at = bytes.indexOf(NEWLINE, at + 1)) this.lines++;
      this.growth.push({ lines: this.lines, at: performance.now() });
    }
  }
}

/** Resolves once the files together hold the number of scores that this many traces should make. */
export async function untilScored(files, traces) {
  const written = () => files.reduce((sum, { lines }) => sum + lines, 0);
  for (let seen = 0, since = performance.now(); written() < traces * NAMES.length; await sleep(20)) {
    if (written() > seen) [seen, since] = [written(), performance.now()];
    if (performance.now() - since > TIMEOUT_MS) throw new Error(`only ${seen} scores came for ${traces} traces`);
  }
}

/** Each trace must have every score once, and only planted leaks may fail. Returns when each trace was fully scored. */
export async function checkScores(files, traces) {
  await untilScored(files, traces);
  const seen = new Uint8Array(traces * NAMES.length);
  const writtenAt = new Float64Array(traces);
  for (const { path, growth } of files.filter(({ lines }) => lines > 0)) {
    let [lines, step] = [0, 0];
    for await (const line of createInterface({ input: createReadStream(path) })) {
      const { name, passed, trace_id } = JSON.parse(line);
      const trace = Number.parseInt(trace_id.slice(8), 16);
      const isKnown = trace < traces && trace_id === traceId(trace) && NAMES.includes(name);
      if (
        !isKnown ||
        passed !== !(name === 'pii' && leaks(trace)) ||
        seen[trace * NAMES.length + NAMES.indexOf(name)]++
      )
        throw new Error(`a wrong or repeated score: ${line}`);
      for (lines++; growth[step].lines < lines; ) step++;
      writtenAt[trace] = Math.max(writtenAt[trace], growth[step].at);
    }
  }
  if (seen.includes(0)) throw new Error(`trace ${Math.floor(seen.indexOf(0) / NAMES.length)} lacks a score`);
  return writtenAt;
}
