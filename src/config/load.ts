import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import type { Definition, Resource } from '../component/definition.js';
import type { ExporterDefinition } from '../component/exporter.js';
import { withParseContext } from '../component/parse-context.js';
import type { ProcessorDefinition } from '../component/processor.js';
import type { Receiver } from '../component/receiver.js';
import { readText } from '../datasets/file-setting.js';
import { exporters } from '../exporters/index.js';
import { RECORDS } from '../exporters/jsonl.js';
import { webhook } from '../exporters/webhook.js';
import type { JudgeSettings } from '../judges/settings.js';
import { describeReadError, SetupError } from '../lib/errors.js';
import { asFields, asText, dig, isFields } from '../lib/json.js';
import { type PriceList, priceList } from '../pricing/prices.js';
import { processors } from '../processors/index.js';
import { receivers } from '../receivers/index.js';
import { check } from './check.js';
import { filesOf } from './cluster-settings.js';
import { type Configured, checkResources, readComponents } from './components.js';
import { readJudges } from './judges.js';
import { DEFAULT_NORMALIZER, type Pipeline, readPipelines } from './pipelines.js';
import { checkScoreReferences } from './score-references.js';
import { type ServiceSettings, serviceSettings } from './service-settings.js';
import { ConfigSource, type Finding, type Path } from './source.js';

export interface Registry {
  readonly receivers: readonly Definition<Receiver>[];
  readonly processors: readonly ProcessorDefinition[];
  readonly exporters: readonly ExporterDefinition[];
}

export const builtIn: Registry = { receivers, processors, exporters };

export interface Config {
  readonly receivers: readonly Configured<Definition<Receiver>>[];
  readonly processors: readonly Configured<ProcessorDefinition>[];
  readonly exporters: readonly Configured<ExporterDefinition>[];
  /** The ids of those that scores of files are to be sent through. Empty unless loaded with `export`. */
  readonly backfillExporters: readonly string[];
  readonly pipelines: readonly Pipeline[];
  readonly judges: ReadonlyMap<string, JudgeSettings>;
  readonly prices: PriceList;
  readonly service: ServiceSettings;
  resolvePath(path: string): string;
}

export interface LoadOptions {
  /** What paths are relative to. By default, the file's own directory. */
  readonly directory?: string;
  readonly environment?: NodeJS.ProcessEnv;
  readonly registry?: Registry;
  /** For scoring files: whatever only a service needs, its secrets above all, may be missing or wrong. */
  readonly offline?: boolean;
  /** No judge will be called, so their secrets may be missing too. */
  readonly dryRun?: boolean;
  /** With `offline`: the exporters of scores will be used, and must be right. */
  readonly export?: boolean;
  /** With `offline`: this judge will be called, whether or not an evaluator names it, and no other will. */
  readonly onlyJudge?: string;
}

export interface Loaded {
  /** Undefined if any finding is an error. */
  readonly config: Config | undefined;
  /** In the file's order. */
  readonly findings: readonly Finding[];
}

const SERVICE_ONLY = [['receivers'], ...['admin', 'telemetry', 'storage', 'cluster'].map((key) => ['service', key])];

const OTHER_RECORDS = Object.keys(RECORDS).filter((kind) => kind !== 'scores');

const anything = z.unknown().optional();
const outline = z.strictObject({
  receivers: anything,
  processors: anything,
  exporters: anything,
  judges: anything,
  prices: anything,
  service: anything,
});

export async function loadConfig(file: string, options: LoadOptions = {}): Promise<Loaded> {
  return parseConfig(readConfigText(file), file, options);
}

export function readConfigText(file: string): string {
  try {
    return readText(file);
  } catch (error) {
    throw new SetupError(`Cannot read ${file}: ${describeReadError(error)}`);
  }
}

/** Checks a whole config, so that every mistake is reported in one run. */
export function parseConfig(text: string, file: string, options: LoadOptions = {}): Loaded {
  const { environment = process.env } = options;
  const source = new ConfigSource(file, text, environment);
  const exporters = asFields(dig(source.value, 'exporters')) ?? {};
  const directory = resolve(options.directory ?? dirname(file));
  const config =
    source.value === undefined
      ? undefined
      : withParseContext({ directory, environment, exporters }, () => readConfig(source, directory, options));
  const { findings } = source;
  return { config: findings.some(({ severity }) => severity === 'error') ? undefined : config, findings };
}

function readConfig(
  source: ConfigSource,
  directory: string,
  { registry = builtIn, offline = false, dryRun = false, export: isExporting = false, onlyJudge }: LoadOptions,
): Config | undefined {
  const file = source.value;
  if (!isFields(file)) {
    source.error(
      [],
      `${file === null ? 'the file is empty' : 'the file is not a map'}: expected receivers, processors and exporters`,
    );
    return undefined;
  }
  check(source, [], outline, file);
  if (offline) for (const path of SERVICE_ONLY) source.excuse(path);
  const components = {
    receivers: readComponents(source, 'receivers', file.receivers, registry.receivers),
    processors: readComponents(source, 'processors', file.processors, registry.processors),
    exporters: readComponents(source, 'exporters', file.exporters, registry.exporters),
  };
  const pipelines = readPipelines(source, file, components.processors);
  const backfillExporters = isExporting ? exportersOfScores(file.exporters, pipelines) : [];
  if (offline && !isExporting) source.excuse(['exporters']);
  for (const id of offline ? Object.keys(asFields(file.exporters) ?? {}) : [])
    if (!backfillExporters.includes(id)) source.excuse(['exporters', id]);
  checkScoreReferences(source, pipelines, components);
  const prices = check(source, ['prices'], priceList, file.prices ?? {});
  const judges = readJudges(source, file.judges, {
    ...components,
    pipelines,
    prices,
    isOffline: offline,
    isDryRun: dryRun,
    onlyJudge,
  });
  const { directory: storage } = asFields(dig(file.service, 'storage')) ?? {};
  const settings = offline
    ? {
        ...asFields(file.service),
        admin: null,
        telemetry: null,
        cluster: undefined,
        storage: { directory: asText(storage) },
      }
    : file.service;
  const service = check(source, ['service'], serviceSettings, settings);
  if (file.receivers == null && !offline)
    source.warning([], 'there are no receivers, so this file cannot be run as a service. Add "receivers: { otlp: }"');
  if (file.exporters == null && !offline)
    source.warning([], 'there are no exporters, so scores go nowhere. Add "exporters: { console: }"');

  const resolvePath = (path: string) => resolve(directory, path);
  const resources = Object.entries(components).flatMap(([section, list]) =>
    list.flatMap(({ id, definition, config }: Configured<Definition<unknown>>) =>
      (config === undefined ? [] : (definition.resources?.(config) ?? [])).map((each): [Path, Resource] => [
        [section, id],
        each,
      ]),
    ),
  );
  if (service?.admin.endpoint)
    resources.push([['service'], { setting: ['admin', 'endpoint'], listens: service.admin.endpoint }]);
  for (const each of service?.cluster ? filesOf(service.cluster) : []) resources.push([['service', 'cluster'], each]);
  checkResources(source, resources, resolvePath);

  if (!components.processors.some(({ id }) => id === DEFAULT_NORMALIZER)) {
    components.processors.push(
      ...readComponents(source, 'processors', { [DEFAULT_NORMALIZER]: {} }, registry.processors),
    );
  }
  return prices && service && { ...components, backfillExporters, pipelines, judges, prices, service, resolvePath };
}

/** Told from the settings as written, since those of any other exporter may lack their secrets. */
function exportersOfScores(block: unknown, pipelines: readonly Pipeline[]): string[] {
  return Object.entries(asFields(block) ?? {})
    .filter(([id, settings]) => {
      const { records, results } = asFields(settings) ?? {};
      const sendsOther =
        id.split('/')[0] === webhook.type || results === false || OTHER_RECORDS.includes(String(records));
      return !sendsOther && pipelines.some(({ exporters }) => exporters.includes(id));
    })
    .map(([id]) => id);
}
