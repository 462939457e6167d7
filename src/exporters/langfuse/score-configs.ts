import { z } from 'zod';
import { ignoring } from '../../http/api.js';
import type { Clock } from '../../lib/clock.js';
import { asList, asNumber, asText, dig, type Fields } from '../../lib/json.js';
import { recent } from '../../lib/memo.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import type { LangfuseScore } from './score.js';

export const scoreConfigIds = z
  .record(z.string(), z.string().trim().regex(/[^.]/, "expected a score config's id"))
  .default({});

const TRUSTED_MS = 5 * 60_000;
/** Before a score is turned down, in case its config has just been mended. */
const RECHECK_MS = 15_000;

/** Langfuse accepts a score that does not fit its config, and then drops it with no word. So it is checked here. */
export class ScoreConfigs {
  readonly #ids: ReadonlyMap<string, string>;
  readonly #fetch: (id: string, maxAge: number) => Promise<Fields | undefined>;

  constructor(ids: Readonly<Record<string, string>>, client: LangfuseClient, clock: Clock) {
    this.#ids = new Map(Object.entries(ids));
    this.#fetch = recent(clock, (id) => client.scoreConfig(id).catch(ignoring(404)));
  }

  /** The score with its config, if it has one, or else why it does not fit. */
  async apply(score: LangfuseScore): Promise<LangfuseScore | string> {
    const configId = this.#ids.get(score.name);
    if (configId === undefined) return score;
    let config = await this.#fetch(configId, TRUSTED_MS);
    if (misfit(score, config)) config = await this.#fetch(configId, RECHECK_MS);
    const fault = misfit(score, config);
    if (fault) return `score config ${configId} (score_configs.${score.name}) ${fault}`;
    return { ...score, configId, name: asText(config?.name) ?? score.name };
  }

  /** Throws if any cannot be used, and gives warnings. */
  async check(): Promise<string[]> {
    const warnings: string[] = [];
    for (const [name, id] of this.#ids) {
      const config = await this.#fetch(id, 0);
      const fault = unusable(config);
      if (fault) throw new Error(`score config ${id} (score_configs.${name}) ${fault}`);
      if (config?.name !== name) warnings.push(`"${name}" will be stored under its config's name, "${config?.name}"`);
    }
    return warnings;
  }
}

function unusable(config: Fields | undefined): string | undefined {
  return !config ? 'is not in this project' : config.isArchived ? 'is archived' : undefined;
}

/** It never quotes the value, since it is logged. */
function misfit({ dataType, value }: LangfuseScore, config: Fields | undefined): string | undefined {
  if (!config || config.isArchived) return unusable(config);
  if (config.dataType !== dataType) return `is ${config.dataType}, and the score is ${dataType}`;
  const labels = (asList(config.categories) ?? []).map((category) => dig(category, 'label'));
  if (dataType === 'CATEGORICAL' && !labels.includes(value)) return `has no such label, only ${labels.join(', ')}`;
  const [least, most] = [asNumber(config.minValue) ?? -Infinity, asNumber(config.maxValue) ?? Infinity];
  const isOutside = dataType === 'NUMERIC' && !(Number(value) >= least && Number(value) <= most);
  return isOutside ? `takes only values from ${least} to ${most}` : undefined;
}
