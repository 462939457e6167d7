import type { Normalizer, Processor } from '../component/processor.js';
import type { Pipeline } from '../config/pipelines.js';
import type { ConfiguredChannel } from '../delivery/channels.js';
import { type Masks, masksOf } from './masks.js';
import type { StagePosition } from './stage.js';

/** A processor that makes scores. */
export interface EvaluatorInfo {
  readonly id: string;
  readonly name: string;
  readonly type: string;
  readonly level: string;
  readonly threshold: number | null;
}

/** The components of a config, each by its id. Each exists once, however many pipelines name it. */
export interface PipelineComponents {
  readonly normalizers: ReadonlyMap<string, Normalizer>;
  readonly processors: ReadonlyMap<string, Processor>;
  readonly channels: readonly ConfiguredChannel[];
  readonly evaluators: readonly EvaluatorInfo[];
}

/** A pipeline of the config, with components in place of their ids. */
export interface WiredPipeline extends Pipeline {
  readonly normalize: Normalizer;
  readonly stages: readonly StagePosition[];
  readonly masks: Masks;
  readonly channels: readonly Pick<ConfiguredChannel, 'id' | 'conditions'>[];
}

/** An exporter id that has no channel, such as the results of `eval`, gets every run. */
export function wire(pipeline: Pipeline, components: PipelineComponents): WiredPipeline {
  const processors = pipeline.processors.map((id) => components.processors.get(id) as Processor);
  const channels = components.channels.filter(({ exporter }) => pipeline.exporters.includes(exporter));
  const withoutChannel = pipeline.exporters.filter((id) => !channels.some((channel) => channel.id === id));
  // A condition on a slow score delays the export of the row, which may then need its spans.
  const keepsSpans =
    processors.some(({ needsSpans }) => needsSpans) ||
    channels.some(({ channel, conditions }) => channel.needsSpans || conditions.some((each) => each.scoreNames.length));
  return {
    ...pipeline,
    normalize: components.normalizers.get(pipeline.normalizer) as Normalizer,
    stages: pipeline.processors.map((id, index) => {
      const [processor, after] = [processors[index] as Processor, pipeline.processors.slice(0, index)];
      return { id, processor, pipeline: pipeline.name, after, keepsSpans };
    }),
    masks: masksOf(processors),
    channels: [...channels, ...withoutChannel.map((id) => ({ id, conditions: [] }))],
  };
}
