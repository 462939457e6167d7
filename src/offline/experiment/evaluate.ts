import { z } from 'zod';
import type { Host } from '../../component/host.js';
import { endpoint, formatEndpoint, fraction, wait } from '../../component/settings.js';
import { type Config, loadConfig, loadConfigText } from '../../config/load.js';
import { formatFinding } from '../../config/source.js';
import { systemClock } from '../../lib/clock.js';
import { SetupError } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/exact-json.js';
import { type Fields, isFields } from '../../lib/json.js';
import { type Agent, isAgent } from '../../user-code/agent.js';
import type { ExampleSource } from './examples.js';
import { type Experiment, runExperiment } from './experiment.js';
import type { Functions } from './functions.js';
import { commandTarget } from './targets/command.js';
import { functionTarget } from './targets/function.js';
import { httpTarget } from './targets/http.js';
import type { StartTarget } from './targets/target.js';

export type AgentTarget =
  | Agent
  /** With `json`, the command gets all inputs on stdin as JSON, instead of the input's text. */
  | { readonly command: readonly string[]; readonly json?: boolean }
  | { readonly url: string; readonly headers?: Readonly<Record<string, string>> };

const collection = <Type>(what: string) =>
  z.custom<Type>((value) => typeof value === 'object' && value !== null, `expected ${what}`);

const optionsSchema = z.strictObject({
  data: z.custom<ExampleSource>(
    (value) =>
      typeof value === 'string' ||
      Array.isArray(value) ||
      (isFields(value) && ['file', 'platform', 'suite'].some((key) => key in value)),
    'expected a path, a list of examples, { platform, dataset } or { suite }',
  ),
  config: z
    .custom<string | Fields>(
      (value) => typeof value === 'string' || isFields(value),
      'expected a path, or the config as an object',
    )
    .default({}),
  evaluators: collection<Functions>('a list or a map of functions').optional(),
  summaryEvaluators: collection<Functions>('a list or a map of functions').optional(),
  experimentPrefix: z.string().min(1).optional(),
  description: z.string().optional(),
  metadata: collection<Fields>('an object').optional(),
  maxConcurrency: z.int().min(0).default(1),
  numRepetitions: z.int().positive().default(1),
  timeout: wait.prefault('2m'),
  listen: endpoint.transform(formatEndpoint).optional(),
  protocol: z.enum(['http', 'grpc']).optional(),
  thresholds: z.record(z.string(), fraction).optional(),
  signal: z.instanceof(AbortSignal).optional(),
  passK: z.int().positive().optional(),
  out: z.string().min(1).optional(),
  junit: z.string().min(1).optional(),
});

export type EvaluateOptions = z.input<typeof optionsSchema>;

/** Runs an agent over a dataset and scores every run. Agent and evaluator failures are returned, not thrown. */
export async function evaluate(target: AgentTarget, options: EvaluateOptions): Promise<Experiment> {
  const { data: given, error } = optionsSchema.safeParse(options);
  if (error) throw new TypeError(`evaluate: ${z.prettifyError(error)}`);
  const { description } = given;
  return runExperiment({
    ...given,
    target: targetOf(target),
    config: await configOf(given.config),
    host: LIBRARY_HOST,
    summaries: given.summaryEvaluators,
    prefix: given.experimentPrefix,
    metadata: { ...given.metadata, ...(description && { description }) },
    concurrency: Math.max(1, given.maxConcurrency),
    repetitions: given.numRepetitions,
    sample: false,
  });
}

function targetOf(target: AgentTarget): StartTarget {
  if (isAgent(target)) return functionTarget(target);
  if (isFields(target) && 'command' in target && Array.isArray(target.command))
    return commandTarget(target.command, target);
  if (isFields(target) && 'url' in target) return httpTarget(target);
  throw new TypeError('evaluate: the target must be a function, an object with invoke, { command: [...] } or { url }');
}

async function configOf(given: string | Fields): Promise<Config> {
  const { config, findings } =
    typeof given === 'string'
      ? await loadConfig(given, { offline: true })
      : await loadConfigText(stringifyJson(given, null, 2), 'config', { offline: true });
  if (!config) throw new SetupError(findings.map(formatFinding).join('\n'));
  return config;
}

const warn = (_: unknown, message: string) => console.warn(`evalcol: ${message}`);
const LIBRARY_HOST: Host = {
  clock: systemClock,
  log: { info() {}, warn, error: warn },
  counters: { add() {} },
  stdout: process.stdout,
};
