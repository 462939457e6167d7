import type { Channel, DeliverySettings, Exporter } from '../component/exporter.js';
import { ContractError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import type { RowExpression } from '../model/run.js';

/** One channel of one exporter, with the settings that the runtime applies to it. */
export interface ConfiguredChannel {
  /** The exporter's id, followed by `#name` for a side channel. */
  readonly id: string;
  readonly exporter: string;
  readonly channel: Channel;
  readonly settings: DeliverySettings;
  /** A run must meet all of these to reach the channel. */
  readonly conditions: readonly RowExpression<boolean>[];
  /** The id of the channel whose earlier records must be sent first. */
  readonly follows: string | undefined;
}

/** Encodes what a channel's `select` returned, as one line of JSON for each record. */
export function encodeRecords(channel: Channel, selected: readonly unknown[]): string[] {
  if (Array.isArray(selected))
    return selected.map((record) => channel.encode?.(record) ?? stringifyJson(record) ?? 'null');
  if (selected instanceof Promise) selected.catch(() => {});
  throw new ContractError('select must return a list of records, and must not be async');
}

/** Lists an exporter's main channel, and then its side channels. */
export function channelsOf(exporter: string, component: Exporter, settings: DeliverySettings): ConfiguredChannel[] {
  const configure = (id: string, channel: Channel): ConfiguredChannel => ({
    id,
    exporter,
    channel,
    settings,
    conditions: [settings.when, channel.when].filter((each) => each !== undefined),
    follows: channel.follows && `${exporter}#${channel.follows}`,
  });
  const sides = Object.entries(component.sideChannels ?? {});
  return [
    configure(exporter, component),
    ...sides.flatMap(([name, channel]) => (channel ? configure(`${exporter}#${name}`, channel) : [])),
  ];
}
