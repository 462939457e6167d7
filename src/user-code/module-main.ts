import { createInterface } from 'node:readline';
import { Worker } from 'node:worker_threads';
import { createJiti } from 'jiti';
import { describeError } from '../lib/errors.js';
import { parseExactly, stringifyJson } from '../lib/exact-json.js';
import { asFields, dig, type Fields } from '../lib/json.js';
import type { RunContext } from './agent.js';
import type { ModuleEntry } from './module.js';
import type { EvaluatorRequest } from './request.js';
import { ARGUMENTS, signatureOf } from './signature.js';

// The entry point of a worker process. It loads the user's function, and calls it for each line of JSON on stdin.

const { path, name, signature } = parseExactly(process.argv[2] ?? '') as ModuleEntry;

async function load(): Promise<(request: EvaluatorRequest) => unknown> {
  const exports = (await createJiti(path, { fsCache: false, interopDefault: false }).import(path)) as Fields;
  const functions = Object.keys(exports).filter((key) => typeof exports[key] === 'function');
  const only = typeof exports === 'function' ? exports : functions.length === 1 && exports[functions[0] ?? ''];
  const found = exports[name] ?? dig(exports, 'default', name) ?? (name === 'default' && only);
  if (signature === 'agent') return loadAgent([found, dig(found, 'default')], functions);
  const method = dig(found, 'evaluateRun');
  if (typeof method === 'function') return ({ run, example }) => method.call(found, run, example);
  const evaluator = typeof found === 'function' ? found : asFields(found)?.default;
  if (typeof evaluator !== 'function')
    throw new Error(
      `it exports no function named "${name}". Set "function" to one of: ${functions.join(', ') || 'none'}`,
    );
  const argumentsFor = ARGUMENTS[signature === 'auto' ? signatureOf(evaluator.toString()) : signature];
  return (request) => evaluator(...('arguments' in request ? (request.arguments as unknown[]) : argumentsFor(request)));
}

/** A request with no arguments does not call the agent. An experiment sends one to check that the code loads. */
async function loadAgent(candidates: readonly unknown[], functions: readonly string[]) {
  const { callAgent, isAgent } = await import('./agent.js');
  const agent = candidates.find(isAgent);
  if (!agent) throw new Error(`it exports no agent named "${name}". Its functions: ${functions.join(', ') || 'none'}`);
  return (request: EvaluatorRequest) =>
    request.arguments ? callAgent(agent, ...(request.arguments as [Fields, RunContext, number])) : null;
}

/** Throws on NaN and Infinity, because JSON would turn them into null, which counts as a skip and not as an error. */
function strictNumbers(_key: string, value: unknown): unknown {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new RangeError(`the code gave ${value}`);
  return value;
}

// Only replies use the real stdout, and the user's output goes to stderr. A reply starts with a newline, because a
// process that the user's code starts could leave an unfinished line on stdout.
const write = process.stdout.write.bind(process.stdout);
process.stdout.write = process.stderr.write.bind(process.stderr);
const reply = (fields: Fields) => write(`\n${stringifyJson(fields, strictNumbers)}\n`);

// Code in an endless loop never sees stdin close, so a thread kills this process once evalcol has gone.
const WATCHDOG = `setInterval(() => process.ppid === ${process.ppid} || process.kill(process.pid, 'SIGKILL'), 1000)`;
new Worker(WATCHDOG, { eval: true }).unref();

try {
  const evaluate = await load();
  const lines = createInterface({ input: process.stdin }).on('close', () => process.exit());
  lines.on('line', async (line) => {
    const { id, ...request } = parseExactly(line) as EvaluatorRequest & { id: number };
    try {
      const result = await evaluate(request);
      if (result === undefined || typeof result === 'function') reply({ id, error: 'the code returned no result' });
      else reply({ id, result });
    } catch (error) {
      reply({ id, error: describeError(error) });
    }
  });
  reply({ ready: true });
} catch (error) {
  reply({ ready: false, error: describeError(error).split('\nRequire stack')[0] });
}
