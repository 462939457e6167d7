import type { Channel, DeliverySettings, Exporter } from '../component/exporter.js';
import type { RowExpression } from '../model/run.js';

/** One channel of one exporter, as the runtime knows it. */
export interface ConfiguredChannel {
  /** The exporter's id, with `#name` after it for a side channel. */
  readonly id: string;
  readonly exporter: string;
  readonly channel: Channel;
  readonly settings: DeliverySettings;
  /** A run must meet all of them. */
  readonly conditions: readonly RowExpression<boolean>[];
  /** The id of the outlet that the channel follows. */
  readonly follows: string | undefined;
}

export function outletsOf(exporter: string, component: Exporter, settings: DeliverySettings): ConfiguredChannel[] {
  const sides = Object.entries(component.sideChannels ?? {}).map(
    ([name, each]) => [`${exporter}#${name}`, each] as const,
  );
  return [[exporter, component] as const, ...sides].flatMap(([id, channel]) => {
    if (!channel) return [];
    const conditions = [settings.when, channel.when].filter((each) => each !== undefined);
    return {
      id,
      exporter,
      channel,
      settings,
      conditions,
      follows: channel.follows && `${exporter}#${channel.follows}`,
    };
  });
}
