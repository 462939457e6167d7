import type { ExporterDefinition } from '../component/exporter.js';
import { type Host, occasionalWarnings } from '../component/host.js';
import type { Judge } from '../component/judge.js';
import { makesScores, type Normalizer, type Processor } from '../component/processor.js';
import type { Configured } from '../config/components.js';
import type { Config } from '../config/load.js';
import { type ConfiguredChannel, channelsOf } from '../delivery/channels.js';
import { dryRunJudge, type PlannedCall } from '../judges/dry-run.js';
import { type JudgeStores, ModelJudge } from '../judges/judge.js';
import { describeForLog } from '../lib/errors.js';
import { asNumber, asText, dig } from '../lib/json.js';
import { lazy } from '../lib/memo.js';
import { createPrices } from '../pricing/prices.js';
import { receiverContext } from '../receivers/context.js';
import type { SharedState } from '../store/shared.js';
import { masksOf } from './masks.js';
import { type PipelineRuntime, Pipelines } from './pipelines.js';
import { plainTransform } from './plain-transform.js';
import type { EvaluatorInfo } from './wiring.js';

export interface ComponentOptions {
  /** Judges report each call to this, and call no model. */
  readonly dryRun?: ((call: PlannedCall) => void) | undefined;
  /** Channels that the caller has created, in place of those of the config's exporters. */
  readonly channels?: readonly ConfiguredChannel[];
  /** By default, a processor's error is logged and counted. */
  readonly reportError?: PipelineRuntime['reportError'];
}

export type Components = ReturnType<typeof createComponents>;

/** Creates the judges, processors and exporters that a config's pipelines use. Nothing is opened yet. */
export function createComponents(
  config: Config,
  host: Host,
  state: SharedState | JudgeStores,
  options: ComponentOptions = {},
) {
  const { dryRun, reportError = logProcessorErrors(host) } = options;
  const stores = 'caps' in state ? state : { caps: state, verdicts: state };
  const prices = createPrices(config.prices);
  const judges = new Map<string, Judge>();
  for (const [name, settings] of config.judges)
    judges.set(
      name,
      dryRun ? dryRunJudge(name, settings, prices, dryRun) : new ModelJudge(name, settings, prices, stores, host),
    );

  const normalizers = new Map<string, Normalizer>();
  const processors = new Map<string, Processor>();
  const evaluators: EvaluatorInfo[] = [];
  for (const { id, name, definition, config: settings } of config.processors) {
    const own = config.pipelines.filter((each) => each.normalizer === id || each.processors.includes(id));
    if (own.length === 0) continue;
    // The masks are found on first use, because the later processors do not exist yet.
    const masks = lazy(() =>
      masksOf([...processors].flatMap(([other, each]) => (own.some((p) => p.processors.includes(other)) ? each : []))),
    );
    const context = {
      ...receiverContext(host, { id, name, resolvePath: config.resolvePath }),
      judges,
      prices,
      mask: (text: string) => masks().text(text),
    };
    const component = definition.create(settings, context);
    if ('toRuns' in component) normalizers.set(id, component);
    else processors.set(id, typeof component === 'function' ? plainTransform(component, context) : component);
    if (!makesScores(definition)) continue;
    const [level, threshold] = [
      asText(dig(settings, 'level')) ?? 'trace',
      asNumber(dig(settings, 'threshold')) ?? null,
    ];
    evaluators.push({ id, name, type: definition.type, level, threshold });
  }

  const channels =
    options.channels ??
    config.exporters
      .filter(({ id }) => config.pipelines.some(({ exporters }) => exporters.includes(id)))
      .flatMap((exporter) => createChannels(exporter, config, host));
  const observers = new Map([...processors].flatMap(([id, { observer }]) => (observer ? [[id, observer]] : [])));
  /** A replica makes one `Pipelines` for each of its partitions, over the same processors. */
  const createPipelines = (own: readonly ConfiguredChannel[]) =>
    new Pipelines(config.pipelines, { normalizers, processors, channels: own, evaluators }, { ...host, reportError });
  return { pipelines: createPipelines(channels), createPipelines, processors, channels, observers };
}

/** Creates one exporter, and returns its channels. */
export function createChannels(
  exporter: Configured<ExporterDefinition>,
  config: Config,
  host: Host,
): ConfiguredChannel[] {
  const { id, name, definition, config: settings } = exporter;
  const context = receiverContext(host, { id, name, resolvePath: config.resolvePath });
  return channelsOf(id, definition.create(settings, context), settings);
}

function logProcessorErrors(host: Host): PipelineRuntime['reportError'] {
  const warn = occasionalWarnings(host);
  return (id, rowId, error) => {
    const cause = describeForLog(error);
    return () => {
      host.counters.add('dropped', { item: 'row', reason: 'processor_error' });
      warn(id, `Processor ${id} failed on row ${rowId}, which goes no further: ${cause}`);
    };
  };
}
