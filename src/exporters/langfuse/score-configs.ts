import { z } from 'zod';
import { ignoring } from '../../http/api.js';
import type { Clock } from '../../lib/clock.js';
import { asList, asNumber, asText, dig, type Fields } from '../../lib/json.js';
import { recent } from '../../lib/memo.js';
import type { LangfuseClient } from '../../platforms/langfuse/client.js';
import { isWithdrawal, type LangfuseScore } from './score.js';

export const scoreConfigIds = z
  .record(z.string(), z.string().trim().regex(/[^.]/, "expected a score config's id"))
  .default({});

const CACHE_MS = 5 * 60_000;
/** A config older than this is fetched again before a score is rejected, in case someone has just fixed it. */
const RECHECK_MS = 15_000;

/** Checks scores against their configs, because Langfuse accepts a score that does not fit and then silently drops it. */
export class ScoreConfigs {
  readonly #ids: ReadonlyMap<string, string>;
  readonly #fetch: (id: string, maxAge: number) => Promise<Fields | undefined>;

  constructor(ids: Readonly<Record<string, string>>, client: LangfuseClient, clock: Clock) {
    this.#ids = new Map(Object.entries(ids));
    this.#fetch = recent(clock, (id) => client.scoreConfig(id).catch(ignoring(404)));
  }

  /** Returns the score, with its config's id if it has one. Returns the reason instead if the score does not fit. */
  async apply(score: LangfuseScore): Promise<LangfuseScore | string> {
    const configId = this.#ids.get(score.name);
    if (configId === undefined) return score;
    let config = await this.#fetch(configId, CACHE_MS);
    // A withdrawal fits no config, but must have the name under which the score was stored.
    if (isWithdrawal(score)) return { ...score, name: asText(config?.name) ?? score.name };
    if (mismatch(score, config)) config = await this.#fetch(configId, RECHECK_MS);
    const reason = mismatch(score, config);
    if (reason) return `score config ${configId} (score_configs.${score.name}) ${reason}`;
    return { ...score, configId, name: asText(config?.name) ?? score.name };
  }

  /** Throws if a config cannot be used. Otherwise returns warnings. */
  async check(): Promise<string[]> {
    const warnings: string[] = [];
    for (const [name, id] of this.#ids) {
      const config = await this.#fetch(id, 0);
      const reason = unusable(config);
      if (reason) throw new Error(`score config ${id} (score_configs.${name}) ${reason}`);
      if (config?.name !== name) warnings.push(`"${name}" will be stored under its config's name, "${config?.name}"`);
    }
    return warnings;
  }
}

function unusable(config: Fields | undefined): string | undefined {
  return !config ? 'is not in this project' : config.isArchived ? 'is archived' : undefined;
}

/** Returns why a score does not fit its config. The reason is logged, so it never quotes the value. */
function mismatch({ dataType, value }: LangfuseScore, config: Fields | undefined): string | undefined {
  if (!config || config.isArchived) return unusable(config);
  if (config.dataType !== dataType) return `is ${config.dataType}, and the score is ${dataType}`;
  const labels = (asList(config.categories) ?? []).map((category) => dig(category, 'label'));
  if (dataType === 'CATEGORICAL' && !labels.includes(value)) return `has no such label, only ${labels.join(', ')}`;
  const [least, most] = [asNumber(config.minValue) ?? -Infinity, asNumber(config.maxValue) ?? Infinity];
  const isOutside = dataType === 'NUMERIC' && !(Number(value) >= least && Number(value) <= most);
  return isOutside ? `takes only values from ${least} to ${most}` : undefined;
}
