import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { onTestFinished } from 'vitest';
import { directoryWith, ROOT, readLines } from './files.js';
import { ANY_PORT, BASE_CONFIG, sender } from './service.js';

export const MAIN = join(ROOT, 'dist/cli/main.js');

/** A developer's own keys and hosts must never reach a program under test. */
const inherited = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(LANG(FUSE|SMITH|CHAIN)_|GITHUB_STEP_SUMMARY$|EVALCOL_TEST_SERVER$)/.test(name),
  ),
);

/** Runs a program until it exits. */
export function execute(program, args, { cwd, env } = {}) {
  return new Promise((resolve) => {
    execFile(program, args, { cwd, env: { ...inherited, ...env } }, (error, stdout, stderr) =>
      resolve({ code: error ? error.code : 0, stdout, stderr }),
    );
  });
}

export const evalcol = (args, options) => execute(process.execPath, [MAIN, ...args], options);

/** Runs `evalcol eval` on `files`, in a new directory that also holds `config` and the files in `others`. */
export async function evaluateFiles(config, files, { others, flags = [], env } = {}) {
  const cwd = directoryWith({ 'evalcol.yaml': config, ...files, ...others });
  const ran = await evalcol(['eval', ...Object.keys(files), '--out', 'out', ...flags], { cwd, env });
  return {
    ...ran,
    cwd,
    rows: readLines(join(cwd, 'out/rows.jsonl')),
    scores: readLines(join(cwd, 'out/scores.jsonl')),
  };
}

export function writeConfig(directory, { service, ...sections } = {}) {
  const config = { ...BASE_CONFIG, ...sections, service: { admin: ANY_PORT, ...service } };
  writeFileSync(join(directory, 'evalcol.yaml'), JSON.stringify(config));
}

/** Spawns `evalcol run` on the config in `directory`, and resolves once the process is ready. */
export async function startProcess(directory, env = {}) {
  const child = spawn(process.execPath, [MAIN, 'run'], { cwd: directory, env: { ...inherited, ...env } });
  const closed = once(child, 'close');
  const end = async (signal) => {
    child.kill(signal);
    return (await closed)[0];
  };
  onTestFinished(() => end('SIGKILL'));
  const output = { stdout: '', log: [] };
  child.stdout.on('data', (chunk) => {
    output.stdout += chunk;
  });
  const ready = await new Promise((resolve, reject) => {
    void closed.then(() => reject(new Error(output.log.join('\n'))));
    createInterface({ input: child.stderr }).on('line', (line) => {
      output.log.push(line);
      if (line.includes('"receivers"')) resolve(JSON.parse(line));
    });
  });
  return { ...sender(ready.receivers.otlp.http), urls: ready.receivers.otlp, admin: ready.admin, output, end, child };
}
