import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf, SetupError } from '../../../lib/errors.js';
import { type Agent, type AgentOutcome, callAgent, timedOut } from '../../../user-code/agent.js';
import { moduleWorkers } from '../../../user-code/module.js';
import { Pool } from '../../../user-code/pool.js';
import { exportingTo, type StartTarget } from './target.js';

const ADVICE = "Trace it through OpenTelemetry's global tracer provider";
/** Extra time for a worker to report its own timeout, with the spans so far, before it is killed. */
const GRACE_MS = 2000;

/** Calls a function in this process. */
export function functionTarget(agent: Agent): StartTarget {
  return async ({ timeout }) => ({
    exportsLate: false,
    advice: ADVICE,
    call: (inputs, context) => callAgent(agent, inputs, context, timeout),
  });
}

/** Parses `FILE` or `FILE#export`. */
export function locateExport(given: string): { readonly path: string; readonly name: string } {
  const [, file = given, name = 'default'] = /^(.+)#([\w$]+)$/.exec(given) ?? [];
  if (!existsSync(file)) throw new SetupError(`${file}: there is no such file`);
  return { path: resolve(file), name };
}

/** Calls a function from a file in worker processes, so that a run which hangs or crashes affects no other run. */
export function moduleTarget(given: string): StartTarget {
  return async ({ host, timeout, endpoint, protocol }) => {
    const workers = moduleWorkers(
      { ...locateExport(given), signature: 'agent' },
      process.cwd(),
      exportingTo(endpoint, protocol),
    );
    // Each pool holds one worker, so that closing a pool ends only one run.
    const busy = new Set<Pool>();
    const newPool = () => new Pool(workers, host.clock, timeout + GRACE_MS);
    const idle = [newPool()];
    await idle[0]?.call({}).catch((error) => {
      throw new SetupError(`${given}: ${messageOf(error)}`);
    });
    return {
      exportsLate: false,
      advice: ADVICE,
      async call(inputs, context) {
        const pool = idle.pop() ?? newPool();
        busy.add(pool);
        const outcome = await pool.call({ arguments: [inputs, context, timeout] }, { isRepeatable: false }).then(
          (result) => result as AgentOutcome,
          (error): AgentOutcome => ({
            error: /\(timeout\)$/.test(messageOf(error)) ? timedOut(timeout) : messageOf(error),
            lacksSpans: true,
          }),
        );
        busy.delete(pool);
        // A run that timed out keeps running, and spending money, until its worker is killed.
        if (outcome.error === timedOut(timeout)) await pool.close();
        else idle.push(pool);
        return outcome;
      },
      close: async () => void (await Promise.all([...idle, ...busy].map((pool) => pool.close()))),
    };
  };
}
