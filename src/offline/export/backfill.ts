import { identity, tap } from 'rxjs';
import { z } from 'zod';
import type { Host } from '../../component/host.js';
import { defineProcessor } from '../../component/processor.js';
import type { Config } from '../../config/load.js';
import type { ConfiguredChannel } from '../../delivery/channels.js';
import { SetupError } from '../../lib/errors.js';
import type { Run } from '../../model/run.js';
import { createComponents } from '../../pipelines/components.js';
import { MemoryState } from '../../store/memory-state.js';
import { RunCounters } from '../run-counters.js';
import { Consignment, type ExportReport } from './backfill-sender.js';

interface Line {
  readonly outlet: ConfiguredChannel;
  readonly pipelines: readonly string[];
  /** What this exporter alone has counted. */
  readonly counters: RunCounters;
  readonly consignment: Consignment;
}

/**
 * Sends scores, and nothing else, through a config's exporters: the traces are there already, and yesterday's alerts
 * would wake someone. Results merge all pipelines, but an exporter may have only what its own have filtered and
 * redacted. So runs are taken from the end of each pipeline.
 */
export class Backfill {
  readonly #lines: readonly Line[];
  /** By pipeline, each run of this batch as it last left it, when it had all of its scores. */
  readonly #ended = new Map<string, Map<string, Run>>();

  constructor(config: Config, host: Host, patience: number) {
    const ids = config.backfillExporters;
    if (ids.length === 0)
      throw new SetupError('--export needs an exporter of scores in a pipeline, and the config has none');
    this.#lines = ids.map((id) => {
      const feeding = config.pipelines.filter(({ exporters }) => exporters.includes(id));
      const counters = new RunCounters(host.counters);
      const alone = {
        ...config,
        judges: new Map(),
        pipelines: feeding.map((each) => ({ ...each, processors: [], exporters: [id] })),
      };
      const { outlets } = createComponents(alone, { ...host, counters }, new MemoryState());
      const outlet = outlets.find((each) => each.id === id) as ConfiguredChannel;
      return {
        outlet,
        pipelines: feeding.map(({ name }) => name),
        counters,
        consignment: new Consignment(outlet, host, patience),
      };
    });
  }

  /** The config to score with: each pipeline ends in a processor that notes its runs. */
  watch(config: Config): Config {
    const idOf = (pipeline: string) => `backfill#${pipeline}`;
    const needsSpans = this.#lines.some(({ outlet }) => outlet.channel.needsSpans || outlet.conditions.length > 0);
    const watchers = config.pipelines.map(({ name }) => {
      const ended = new Map<string, Run>();
      this.#ended.set(name, ended);
      // As a `closing`, it comes after that of every `redact`.
      const closing = tap((runs: readonly Run[]) => {
        for (const run of runs) ended.set(`${run.revision}\n${run.row.id}`, run);
      });
      const definition = defineProcessor({
        type: 'backfill',
        role: 'transform',
        summary: 'Notes the runs that reach the end of a pipeline.',
        config: z.unknown(),
        examples: [],
        create: () => ({ stage: 'process', operator: () => identity, closing, needsSpans }),
      });
      return { id: idOf(name), name, definition, config: {} };
    });
    return {
      ...config,
      processors: [...config.processors, ...watchers],
      pipelines: config.pipelines.map((each) => ({ ...each, processors: [...each.processors, idOf(each.name)] })),
    };
  }

  /** Queues the batch that has just been scored. It waits if an exporter is far behind. */
  async send(): Promise<void> {
    const sent = this.#lines.map(({ outlet, pipelines, consignment }) =>
      consignment.send(this.#updatesFor(outlet, pipelines)),
    );
    for (const ended of this.#ended.values()) ended.clear();
    await Promise.all(sent);
  }

  finish(): Promise<ExportReport[]> {
    return Promise.all(
      this.#lines.map(async ({ consignment, counters }) => withRefusals(await consignment.finish(), counters)),
    );
  }

  async close(): Promise<void> {
    await Promise.all(this.#lines.map(({ consignment }) => consignment.close()));
  }

  #updatesFor({ conditions }: ConfiguredChannel, pipelines: readonly string[]): Run[] {
    const updates = new Map<string, Run>();
    for (const [key, run] of pipelines.flatMap((name) => [...(this.#ended.get(name) ?? [])])) {
      if (run.scores.length === 0 || !conditions.every((when) => when.evaluate(run))) continue;
      const first = updates.get(key);
      const added = run.scores.filter(({ id }) => !first?.scores.some((score) => score.id === id));
      updates.set(key, { ...(first ?? run), scores: [...(first?.scores ?? []), ...added], alerts: [], isNew: true });
    }
    return [...updates.values()];
  }
}

/** An OTLP backend may accept a request and refuse part of it, which the exporter only counts. */
function withRefusals(report: ExportReport, counters: RunCounters): ExportReport {
  const count = Math.min(report.delivered, counters.total('dropped', { reason: 'refused_by_backend' }));
  if (count === 0) return report;
  const reasons = [...report.reasons, { reason: 'the backend accepted a request, but refused part of it', count }];
  return { ...report, delivered: report.delivered - count, rejected: report.rejected + count, reasons };
}
