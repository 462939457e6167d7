import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { codeOf } from '../lib/errors.js';
import type { Launcher } from './pool.js';

const LONGEST_LINE = 16 * 2 ** 20;
/** Output that a dying child has written is read first, unless something that it started holds the pipe open. */
export const LAST_WORDS_MS = 200;

/** Runs a command with no shell. `kill` ends it with all that it has started, and so does our own exit. */
export function spawnGroup([program = '', ...args]: readonly string[], options: Pick<SpawnOptions, 'cwd' | 'env'>) {
  // In a group of its own, a child is also spared the terminal's Ctrl-C.
  const detached = process.platform !== 'win32';
  const child = spawn(program, args, { ...options, detached, stdio: ['pipe', 'pipe', 'inherit'] });
  const kill = () => {
    process.off('exit', kill);
    try {
      if (child.pid !== undefined) process.kill(detached ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // It has ended already.
    }
  };
  process.setMaxListeners(0).on('exit', kill);
  child.stdin.on('error', () => {});
  return { child, kill };
}

export function howItEnded({ signalCode, exitCode }: ChildProcess): string {
  return signalCode ? `the process was ended by ${signalCode}` : `the process exited with status ${exitCode}`;
}

/** Children that run `command` in `directory`. Their stderr is ours. */
export function childProcesses(
  command: readonly string[],
  directory: string,
  announces: boolean,
  env?: NodeJS.ProcessEnv,
): Launcher {
  return {
    announces,
    launch(onLine, onEnd) {
      const { child, kill } = spawnGroup(command, { cwd: directory, env });
      let rest = '';
      child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
        const [first, ...others] = chunk.split('\n');
        rest += first;
        for (const line of others) {
          onLine(rest);
          rest = line;
        }
        if (rest.length > LONGEST_LINE) onEnd('the process wrote a line of over 16MiB');
      });
      const ended = () => {
        onLine(rest);
        onEnd(howItEnded(child));
      };
      child.on('error', (error) => onEnd(`cannot start ${command[0]} (${codeOf(error)})`));
      child.on('close', ended);
      child.on('exit', () => setTimeout(ended, LAST_WORDS_MS).unref());
      return { send: (line) => child.stdin.write(`${line}\n`), kill };
    },
  };
}
