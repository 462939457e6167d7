import { hash } from 'node:crypto';
import type { Judge, Question } from '../component/judge.js';
import type { Prices } from '../model/prices.js';
import { providers } from './providers/index.js';
import type { JudgeSettings } from './settings.js';
import { tariffOf } from './tariff.js';

/** A call that would have been made. Costs are in nano-dollars, and undefined for a model with no price. */
export interface PlannedCall extends Question {
  readonly judge: string;
  readonly likely: number | undefined;
  readonly worst: number | undefined;
}

/** A judge that calls nobody, and reports each distinct request instead. */
export function dryRunJudge(
  name: string,
  settings: JudgeSettings,
  prices: Prices,
  report: (call: PlannedCall) => void,
): Judge {
  const { provider, model, concurrency, max_input: maxInput, cache } = settings;
  const tariff = tariffOf(settings, prices);
  const seen = new Set<string>();
  return {
    name,
    provider,
    model,
    concurrency,
    maxInput,
    quota: Infinity,
    async ask(question) {
      const { body } = providers[provider].request(question, settings);
      const [bytes, now] = [Buffer.byteLength(body), Date.now()];
      if (cache === 0 || seen.size < seen.add(hash('sha256', body, 'base64')).size)
        report({ ...question, judge: name, likely: tariff.likely(bytes, now), worst: tariff.worst(bytes, now) });
      return { skipped: 'this is a dry run', nanodollars: 0 };
    },
    recognises: () => false,
    windDown() {},
    close: async () => {},
  };
}
