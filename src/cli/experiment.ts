import { existsSync } from 'node:fs';
import { createJiti } from 'jiti';
import type { z } from 'zod';
import { endpoint, wait } from '../component/settings.js';
import type { TestDatabaseOptions } from '../databases/suites/test-database.js';
import { messageOf, SetupError } from '../lib/errors.js';
import type { Fields } from '../lib/json.js';
import type { ExampleSource } from '../offline/experiment/examples.js';
import { runExperiment } from '../offline/experiment/experiment.js';
import type { EvaluatorFunction } from '../offline/experiment/functions.js';
import type { TrialOptions } from '../offline/experiment/run-trials.js';
import { commandTarget } from '../offline/experiment/targets/command.js';
import { locateExport, moduleTarget } from '../offline/experiment/targets/function.js';
import { httpTarget } from '../offline/experiment/targets/http.js';
import type { StartTarget } from '../offline/experiment/targets/target.js';
import { counted } from '../offline/format.js';
import type { InputOptions } from '../offline/inputs.js';
import { checkDestination } from '../offline/output.js';
import type { PublishFlags, ResultOptions } from './commands/options.js';
import { offlineConfig, offlineHost, warn } from './offline-setup.js';
import { platformClient } from './platforms/clients.js';
import { printReport } from './print-report.js';
import { publisherFor } from './publish.js';

type TrialFlags = Pick<TrialOptions, 'concurrency' | 'repetitions' | 'listen' | 'protocol'>;

interface Options extends InputOptions, TrialFlags, ResultOptions, PublishFlags, TestDatabaseOptions {
  readonly module?: string;
  readonly url?: string;
  readonly header?: readonly string[];
  readonly jsonInput?: boolean;
  readonly suite?: boolean;
  readonly seeds?: string;
  readonly datasetVersion?: string;
  readonly timeout: string;
  readonly prefix?: string;
  readonly summary?: readonly string[];
}

export async function experiment(dataset: string, command: readonly string[], options: Options): Promise<number> {
  const target = targetOf(command, options);
  const timeout = checked('--timeout', wait, options.timeout);
  checked('--listen', endpoint.optional(), options.listen);
  const config = await offlineConfig(options.config, { export: options.export });
  await checkDestination(options, [dataset], config);
  const send = publisherFor(options, config.pipelines);
  const summaries = Object.fromEntries(await Promise.all((options.summary ?? []).map(loadSummary)));

  if (options.export)
    warn('--export sends scores and no spans, so a platform will not have their traces. --publish sends both');
  const stop = new AbortController();
  const result = await runExperiment({
    ...options,
    target,
    timeout,
    config,
    summaries,
    data: dataOf(dataset, options),
    host: offlineHost(options, stop),
    signal: stop.signal,
  });
  const { name, summary, cases } = result;
  const failure = cases.find(({ error }) => error !== null);
  if (failure)
    warn(
      `${summary.error_count} of ${counted(summary.run_count, 'run')} failed. The first, ${failure.row.id}: ${failure.error?.slice(0, 300)}`,
    );
  const code = await printReport(result, options, { name, summary });
  return stop.signal.aborted ? 2 : (await send?.()) || code;
}

function checked<Value>(flag: string, schema: z.ZodType<Value>, given: unknown): Value {
  const { data, error } = schema.safeParse(given);
  if (error) throw new SetupError(`${flag}: ${error.issues[0]?.message}`);
  return data;
}

function targetOf(command: readonly string[], { module, url, header = [], jsonInput }: Options): StartTarget {
  if ([command[0], module, url].filter((each) => each !== undefined).length !== 1)
    throw new SetupError('Name the agent in one way: --module FILE, --url URL, or a command after --');
  if (module !== undefined) return moduleTarget(module);
  if (url === undefined) return commandTarget(command, { json: jsonInput });
  // Headers are checked here because commander's errors quote the value, which may be a secret.
  if (!header.every((each) => each.includes(':'))) throw new SetupError('--header: expected "Name: value"');
  return httpTarget({ url, headers: Object.fromEntries(header.map((each) => each.split(/:(.*)/s, 2))) });
}

function dataOf(dataset: string, options: Options): ExampleSource {
  const [, exporter, name] = /^(lang(?:fuse|smith)(?:\/[^:]+)?):(.+)$/.exec(dataset) ?? [];
  if (exporter && name && !existsSync(dataset)) {
    const platform = platformClient({ config: options.config, exporter });
    return { platform, dataset: name, version: options.datasetVersion };
  }
  const { suite, seeds, schema, tables, server, format, inputField, outputField, contextField } = options;
  return suite
    ? { suite: dataset, seeds, schema, tables, server }
    : { file: dataset, format, inputField, outputField, contextField };
}

async function loadSummary(given: string): Promise<[string, EvaluatorFunction]> {
  const { path, name } = locateExport(given);
  const exports = await createJiti(path, { fsCache: false })
    .import<Fields>(path)
    .catch((error) => Promise.reject(new SetupError(`${given}: ${messageOf(error).split('\nRequire stack')[0]}`)));
  const found = exports[name];
  if (typeof found !== 'function')
    throw new SetupError(`${given}: it exports no function named "${name}". Write FILE#function`);
  return [name === 'default' && found.name ? found.name : name, found as EvaluatorFunction];
}
