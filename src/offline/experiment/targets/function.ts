import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { messageOf, SetupError } from '../../../lib/errors.js';
import { type Agent, callAgent, type Outcome, timedOut } from '../../../user-code/agent.js';
import { moduleWorkers } from '../../../user-code/module.js';
import { Pool } from '../../../user-code/pool.js';
import { exportingTo, type StartTarget } from './target.js';

const ADVICE = "Trace it through OpenTelemetry's global tracer provider";
/** Time for a worker to report its own timeout, with the spans so far, before it is ended. */
const GRACE_MS = 2000;

/** A function of this process. */
export function functionTarget(agent: Agent): StartTarget {
  return async ({ timeout }) => ({
    exportsLate: false,
    advice: ADVICE,
    call: (inputs, context) => callAgent(agent, inputs, context, timeout),
  });
}

/** `FILE` or `FILE#export`. */
export function locateExport(given: string): { readonly path: string; readonly name: string } {
  const [, file = given, name = 'default'] = /^(.+)#([\w$]+)$/.exec(given) ?? [];
  if (!existsSync(file)) throw new SetupError(`${file}: there is no such file`);
  return { path: resolve(file), name };
}

/** A function in a file. It runs in worker processes, so that a run which hangs or crashes costs only itself. */
export function moduleTarget(given: string): StartTarget {
  return async ({ host, timeout, endpoint, protocol }) => {
    const workers = moduleWorkers(
      { ...locateExport(given), signature: 'agent' },
      process.cwd(),
      exportingTo(endpoint, protocol),
    );
    const pools = new Set<Pool>();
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
        pools.add(pool);
        const outcome = await pool.call({ arguments: [inputs, context, timeout] }, { isRepeatable: false }).then(
          (result) => result as Outcome,
          (error): Outcome => ({
            error: /\(timeout\)$/.test(messageOf(error)) ? timedOut(timeout) : messageOf(error),
            lacksSpans: true,
          }),
        );
        pools.delete(pool);
        // A run that timed out is still going, and still spending, for as long as its worker lives.
        if (outcome.error === timedOut(timeout)) await pool.close();
        else idle.push(pool);
        return outcome;
      },
      close: async () => void (await Promise.all([...idle, ...pools].map((pool) => pool.close()))),
    };
  };
}
