import { hash } from 'node:crypto';
import type { Judge, Question } from '../component/judge.js';
import type { Prices } from '../model/prices.js';
import { costEstimator } from './cost-estimate.js';
import type { JudgeSettings } from './settings.js';

/** A call that would have been made. Costs are in nano-dollars, and undefined for a model with no price. */
export interface PlannedCall extends Question {
  readonly judge: string;
  readonly likely: number | undefined;
  readonly worst: number | undefined;
}

/** Returns a judge that makes no calls, and instead reports each request that the cache would not answer. */
export function dryRunJudge(
  name: string,
  settings: JudgeSettings,
  prices: Prices,
  report: (call: PlannedCall) => void,
): Judge {
  const { provider, model, concurrency, max_input: maxInput, cache } = settings;
  const costs = costEstimator(settings, prices);
  const seen = new Set<string>();
  return {
    name,
    provider,
    model,
    concurrency,
    maxInput,
    quota: Infinity,
    async ask(question) {
      const { body } = settings.api.request(question, settings);
      const [bytes, now] = [Buffer.byteLength(body), Date.now()];
      const key = hash('sha256', body, 'base64');
      if (cache === 0 || !seen.has(key))
        report({ ...question, judge: name, likely: costs.likely(bytes, now), worst: costs.worst(bytes, now) });
      seen.add(key);
      return { skipped: 'this is a dry run', nanodollars: 0 };
    },
    recognises: () => false,
    windDown() {},
    close: async () => {},
  };
}
