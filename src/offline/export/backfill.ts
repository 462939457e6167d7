import { CounterStore } from '../../component/counter-store.js';
import type { Host } from '../../component/host.js';
import type { Config } from '../../config/load.js';
import type { ConfiguredChannel } from '../../delivery/channels.js';
import { SetupError } from '../../lib/errors.js';
import { createChannels } from '../../pipelines/components.js';
import type { PipelineResult } from '../../pipelines/result.js';
import { BackfillSender, type ExportReport } from './backfill-sender.js';

/**
 * Sends scores through a config's exporters, for `--export`. It sends nothing else: the backend has the traces already,
 * and an alert about old traffic would page someone for nothing.
 */
export class Backfill {
  /** The main channel of each exporter. As in the service, each gets only what its own pipelines filter and mask. */
  readonly channels: readonly ConfiguredChannel[];
  readonly #exporters: readonly { channel: ConfiguredChannel; counters: CounterStore; sender: BackfillSender }[];

  constructor(config: Config, host: Host, timeout: number) {
    const exporters = config.exporters.filter(({ id }) => config.backfillExporters.includes(id));
    if (exporters.length === 0)
      throw new SetupError('--export needs an exporter of scores in a pipeline, and the config has none');
    this.#exporters = exporters.map((exporter) => {
      const counters = new CounterStore();
      const channel = createChannels(exporter, config, { ...host, counters })[0] as ConfiguredChannel;
      return { channel, counters, sender: new BackfillSender(channel, host, timeout) };
    });
    this.channels = this.#exporters.map(({ channel }) => channel);
  }

  /** Queues the scores of one batch. It waits if an exporter is far behind. */
  async send(results: readonly PipelineResult[]): Promise<void> {
    await Promise.all(
      this.#exporters.map(({ channel, sender }) =>
        sender.send(results.flatMap(({ exports }) => exports.get(channel.id) ?? [])),
      ),
    );
  }

  finish(): Promise<ExportReport[]> {
    return Promise.all(
      this.#exporters.map(async ({ sender, counters }) => withRefusals(await sender.finish(), counters)),
    );
  }

  async close(): Promise<void> {
    await Promise.all(this.#exporters.map(({ sender }) => sender.close()));
  }
}

/** An OTLP backend may accept a request and refuse part of it. The exporter reports that only through a counter. */
function withRefusals(report: ExportReport, counters: CounterStore): ExportReport {
  const count = Math.min(report.delivered, counters.total('dropped', { reason: 'refused_by_backend' }));
  if (count === 0) return report;
  const reasons = [...report.reasons, { reason: 'the backend accepted a request, but refused part of it', count }];
  return { ...report, delivered: report.delivered - count, rejected: report.rejected + count, reasons };
}
