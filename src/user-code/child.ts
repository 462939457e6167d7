import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';

/** How long to keep reading after a child exits. Its stdout may never close, if a process that it started holds it. */
export const EXIT_DRAIN_MS = 200;

/** Runs a command with no shell, in its own process group. The group is killed by `kill`, or when evalcol exits. */
export function spawnGroup([program = '', ...args]: readonly string[], options: Pick<SpawnOptions, 'cwd' | 'env'>) {
  // A child in its own process group also does not get the terminal's Ctrl-C.
  const detached = process.platform !== 'win32';
  const child = spawn(program, args, { ...options, detached, stdio: ['pipe', 'pipe', 'inherit'] });
  const kill = () => {
    process.off('exit', kill);
    try {
      if (child.pid !== undefined) process.kill(detached ? -child.pid : child.pid, 'SIGKILL');
    } catch {
      // The process has already exited.
    }
  };
  process.setMaxListeners(0).on('exit', kill);
  child.stdin.on('error', () => {});
  return { child, kill };
}

export function describeExit({ signalCode, exitCode }: ChildProcess): string {
  return signalCode ? `the process was ended by ${signalCode}` : `the process exited with status ${exitCode}`;
}

/** How to start a worker: a child process that runs the user's code, and reads and writes lines of JSON. */
export interface Launcher {
  readonly command: readonly string[];
  readonly cwd: string;
  /** Whether the worker writes `{"ready": true}` once the code is loaded. A call's timeout starts only after that. */
  readonly announces: boolean;
  readonly env?: NodeJS.ProcessEnv | undefined;
}
