import { dirname, resolve } from 'node:path';
import { z } from 'zod';
import type { Definition, Resource } from '../component/definition.js';
import type { ExporterDefinition } from '../component/exporter.js';
import { withParseContext } from '../component/parse-context.js';
import type { ProcessorDefinition } from '../component/processor.js';
import type { Receiver } from '../component/receiver.js';
import { readText } from '../datasets/file-setting.js';
import { RECORDS } from '../exporters/jsonl.js';
import { webhook } from '../exporters/webhook.js';
import type { JudgeSettings } from '../judges/settings.js';
import { describeReadError, SetupError } from '../lib/errors.js';
import { asFields, asText, dig, type Fields, isFields } from '../lib/json.js';
import { catalogueInUse } from '../pricing/catalogue-file.js';
import { type PriceList, priceList } from '../pricing/prices.js';
import { check } from './check.js';
import { clusterFiles } from './cluster-settings.js';
import { type Configured, checkResources, readComponents, type Section } from './components.js';
import { readJudges } from './judges.js';
import { DEFAULT_NORMALIZER, type Pipeline, readPipelines } from './pipelines.js';
import { loadPlugins } from './plugins.js';
import { builtIn, type Registry } from './registry.js';
import { checkScoreReferences } from './score-references.js';
import { type ServiceSettings, serviceSettings } from './service-settings.js';
import { ConfigSource, type Finding, formatFinding } from './source.js';

export interface Config {
  readonly receivers: readonly Configured<Definition<Receiver>>[];
  readonly processors: readonly Configured<ProcessorDefinition>[];
  readonly exporters: readonly Configured<ExporterDefinition>[];
  /** The ids of the exporters that `--export` sends scores through. Empty unless loaded with `export`. */
  readonly backfillExporters: readonly string[];
  readonly pipelines: readonly Pipeline[];
  readonly judges: ReadonlyMap<string, JudgeSettings>;
  /** The file formats that the config's plug-ins add. */
  readonly formats: Registry['formats'];
  readonly prices: PriceList;
  readonly service: ServiceSettings;
  resolvePath(path: string): string;
}

export interface LoadOptions {
  /** The directory that relative paths start from. Defaults to the config file's directory. */
  readonly directory?: string;
  readonly environment?: NodeJS.ProcessEnv;
  readonly registry?: Registry;
  /** Loads the config for scoring files. Mistakes and missing secrets in service-only settings are ignored. */
  readonly offline?: boolean;
  /** No judge will be called, so their secrets may be missing too. */
  readonly dryRun?: boolean;
  /** With `offline`: the exporters that send scores will be used, so their settings are checked. */
  readonly export?: boolean;
  /** With `offline`: only this judge will be called, whether or not an evaluator names it. */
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
const topLevel = z.strictObject({
  plugins: anything,
  receivers: anything,
  processors: anything,
  exporters: anything,
  judges: anything,
  prices: anything,
  service: anything,
});

export async function loadConfig(file: string, options: LoadOptions = {}): Promise<Loaded> {
  return loadConfigText(readConfigText(file), file, options);
}

/** Loads the config's plug-ins, and then checks the whole config, so that every mistake is reported in one run. */
export async function loadConfigText(text: string, file: string, options: LoadOptions = {}): Promise<Loaded> {
  const source = new ConfigSource(file, text, options.environment ?? process.env);
  const registry = await loadPlugins(source, resolve(options.directory ?? dirname(file)), options.registry ?? builtIn);
  // Without a plug-in, each use of its types would be reported as a mistake too.
  const hasFailed = source.findings.some(({ path }) => /^plugins\b/.test(path));
  return hasFailed
    ? { config: undefined, findings: source.findings }
    : checkSource(source, file, { ...options, registry });
}

/** Returns the registry with a config's plug-ins added. Mistakes elsewhere in the file are ignored. */
export async function loadRegistry(file: string): Promise<Registry> {
  const source = new ConfigSource(file, readConfigText(file), process.env);
  const registry = await loadPlugins(source, resolve(dirname(file)), builtIn);
  const mistakes = source.findings.filter(({ path }) => /^plugins\b/.test(path));
  if (mistakes.length > 0) throw new SetupError(mistakes.map(formatFinding).join('\n'));
  return registry;
}

export function readConfigText(file: string): string {
  try {
    return readText(file);
  } catch (error) {
    throw new SetupError(`Cannot read ${file}: ${describeReadError(error)}`);
  }
}

/** Checks a config that has no plug-ins, synchronously. */
export function parseConfig(text: string, file: string, options: LoadOptions = {}): Loaded {
  const source = new ConfigSource(file, text, options.environment ?? process.env);
  if (dig(source.value, 'plugins')) source.error(['plugins'], 'parseConfig cannot load plug-ins. Use loadConfig');
  return checkSource(source, file, options);
}

function checkSource(source: ConfigSource, file: string, options: LoadOptions): Loaded {
  const { environment = process.env, registry: { formats } = builtIn } = options;
  const exporters = asFields(dig(source.value, 'exporters')) ?? {};
  const directory = resolve(options.directory ?? dirname(file));
  const config =
    source.value === undefined
      ? undefined
      : withParseContext({ directory, environment, exporters, formats }, () => readConfig(source, directory, options));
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
    const problem = file === null ? 'the file is empty' : 'the file is not a map';
    source.error([], `${problem}: expected receivers, processors and exporters`);
    return undefined;
  }
  check(source, [], topLevel, file);
  if (offline) for (const path of SERVICE_ONLY) source.ignore(path);
  const components = {
    receivers: readComponents(source, 'receivers', file.receivers, registry.receivers),
    processors: readComponents(source, 'processors', file.processors, registry.processors),
    exporters: readComponents(source, 'exporters', file.exporters, registry.exporters),
  };
  const pipelines = readPipelines(source, file, components.processors);
  const backfillExporters = isExporting ? exportersOfScores(file.exporters, pipelines) : [];
  if (offline && !isExporting) source.ignore(['exporters']);
  for (const id of offline ? Object.keys(asFields(file.exporters) ?? {}) : [])
    if (!backfillExporters.includes(id)) source.ignore(['exporters', id]);
  checkScoreReferences(source, pipelines, components);
  const prices = check(source, ['prices'], priceList, file.prices ?? {});
  const { problem } = catalogueInUse();
  if (problem) source.warning(['prices'], problem);
  const judges = readJudges(source, file.judges, {
    ...components,
    pipelines,
    prices,
    isOffline: offline,
    isDryRun: dryRun,
    onlyJudge,
    providers: registry.judges,
  });
  const service = check(source, ['service'], serviceSettings, offline ? offlineService(file.service) : file.service);
  if (file.receivers == null && !offline)
    source.warning([], 'there are no receivers, so this file cannot be run as a service. Add "receivers: { otlp: }"');
  if (file.exporters == null && !offline)
    source.warning([], 'there are no exporters, so scores go nowhere. Add "exporters: { console: }"');

  const resolvePath = (path: string) => resolve(directory, path);
  checkResources(source, resourcesOf(components, service), resolvePath);

  if (!components.processors.some(({ id }) => id === DEFAULT_NORMALIZER))
    components.processors.push(
      ...readComponents(source, 'processors', { [DEFAULT_NORMALIZER]: {} }, registry.processors),
    );
  const { formats } = registry;
  return (
    prices && service && { ...components, backfillExporters, pipelines, judges, formats, prices, service, resolvePath }
  );
}

/** Returns the `service` block without the settings that only a running service uses. */
function offlineService(block: unknown): Fields {
  const storage = { directory: asText(dig(block, 'storage', 'directory')) };
  return { ...asFields(block), admin: null, telemetry: null, cluster: undefined, storage };
}

/** Lists the files and ports that the config uses, each with the full path of its setting. */
function resourcesOf(components: Pick<Config, Section>, service: ServiceSettings | undefined): Resource[] {
  const resources: Resource[] = [];
  for (const [section, list] of Object.entries<readonly Configured<Definition<unknown>>[]>(components))
    for (const { id, definition, config } of list.filter((each) => each.config !== undefined))
      for (const resource of definition.resources?.(config) ?? [])
        resources.push({ ...resource, setting: [section, id, ...resource.setting] });
  const listens = service?.admin.endpoint;
  if (listens) resources.push({ setting: ['service', 'admin', 'endpoint'], listens });
  return service?.cluster ? [...resources, ...clusterFiles(service.cluster)] : resources;
}

/** Reads the settings as written, because an exporter that is not used may lack its secrets and fail to parse. */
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
