import { z } from 'zod';
import { SetupError } from '../lib/errors.js';
import { asFields, dig } from '../lib/json.js';
import { suggest } from '../lib/suggest.js';
import { check } from './check.js';
import { readConfigText } from './load.js';
import { ConfigSource, formatFinding } from './source.js';

/** Reads a few settings from a config file. Mistakes and missing secrets elsewhere in the file are ignored. */
export class ConfigExcerpt {
  readonly exporterIds: readonly string[];
  /** Whether the service keeps its traces and queues in NATS. */
  readonly isReplica: boolean;
  readonly #file: string;
  readonly #source: ConfigSource;

  constructor(file: string) {
    this.#file = file;
    this.#source = new ConfigSource(file, readConfigText(file), process.env);
    if (this.#source.value === undefined) throw new SetupError(this.#source.findings.map(formatFinding).join('\n'));
    this.exporterIds = Object.keys(asFields(dig(this.#source.value, 'exporters')) ?? {});
    const cluster = asFields(dig(this.#source.value, 'service', 'cluster'));
    this.isReplica = cluster !== undefined && cluster.share !== 'budgets';
  }

  /** Parses the settings in `shape` from the block at `path`. Throws if any of them has a mistake. */
  read<Shape extends z.ZodRawShape>(path: readonly string[], shape: Shape) {
    const block = path.join('.');
    const settings = check(this.#source, path, z.object(shape), dig(this.#source.value, ...path) ?? {});
    const isWanted = (at: string) => Object.keys(shape).some((key) => `${at}.`.startsWith(`${block}.${key}.`));
    const findings = this.#source.findings.filter((each) => isWanted(each.path) || (!settings && each.path === block));
    if (!settings || findings.length > 0) throw new SetupError(findings.map(formatFinding).join('\n'));
    return settings;
  }

  /** Returns the id of the exporter with this id, or of the only one of this type. Undefined if none has the type. */
  findExporter(wanted: string): string | undefined {
    const [type] = wanted.split('/');
    const ofType = this.exporterIds.filter((id) => id.split('/')[0] === type);
    if (ofType.includes(wanted)) return wanted;
    if (wanted !== type)
      throw new SetupError(`${this.#file} has no exporter "${wanted}". ${suggest(wanted, ofType, 'Exporters')}`);
    if (ofType.length > 1)
      throw new SetupError(`${this.#file} has several ${type} exporters. Name one: ${ofType.join(', ')}`);
    return ofType[0];
  }
}
