import { map } from 'rxjs';
import { z } from 'zod';
import { spenderCondition, spenderExpression } from '../cel/spender-expression.js';
import { defineProcessor, type Stage } from '../component/processor.js';
import { dollars, period } from '../component/settings.js';
import { unlessInDoubt } from '../evaluators/guard.js';
import { evaluationCounter, scoreMaker } from '../evaluators/scores.js';
import { resultOf, type Verdict } from '../evaluators/verdict.js';
import { stringifyJson } from '../lib/exact-json.js';
import { asFields, type Fields, parseJson } from '../lib/json.js';
import type { Balance, Budget, Spender } from '../model/budget.js';
import type { Run } from '../model/run.js';
import { outcomeOfScore } from '../model/score.js';
import { windowFields } from '../model/window.js';

const DAY = 86_400_000;
const UNITS = ['usd', 'tokens', 'calls'] as const;

const config = z
  .strictObject({
    key: spenderExpression
      .refine(({ type }) => ['string', 'int', 'dyn'].includes(type), 'a key must be text or a whole number')
      .optional()
      .describe(
        'Whose spend it is, such as `trace_id`, `user_id` or `attributes["tenant.id"]`. If unset, there is one total.',
      ),
    when: spenderCondition.optional().describe('Which calls to charge. It can read the same fields as `key`.'),
    limit_usd: z.number().nonnegative().optional().describe('Give one of the three limits.'),
    limit_tokens: z.int().nonnegative().optional().describe('Input and output together.'),
    limit_calls: z.int().nonnegative().optional().describe('Model calls, failed ones included.'),
    window: period
      .optional()
      .describe(
        "The limit applies to each period of this length, counted in UTC. If unset, it is for the key's lifetime.",
      ),
    warn_at: z
      .preprocess(
        (value) => [value ?? []].flat(),
        z.array(z.number().positive().lt(1, 'expected a share of the limit, such as 0.8')),
      )
      .default([])
      .describe('Fractions of the limit at which to alert early.'),
    expire_after: period
      .optional()
      .describe(
        "A key is forgotten this long after its last charge, or its window's end. If unset: 30d, or 1d with a window or for `trace_id`.",
      ),
  })
  .refine(
    (given) => UNITS.filter((unit) => given[`limit_${unit}`] !== undefined).length === 1,
    'give one of limit_usd, limit_tokens and limit_calls',
  );

export const budget = defineProcessor({
  type: 'budget',
  role: 'monitor',
  summary:
    "Alerts as soon as the agent's spend passes a limit, and fails the runs that finish while it is over. See [Budgets](../budgets.md).",
  config,
  examples: [
    { key: 'trace_id', limit_usd: 2 },
    { key: 'attributes["tenant.id"]', limit_usd: 50, window: '1d', warn_at: [0.8] },
  ],
  create(settings, context) {
    const { key, when, window, warn_at, expire_after } = settings;
    const unit = UNITS.find((each) => settings[`limit_${each}`] !== undefined) ?? 'usd';
    const keyOf = (spender: Spender) => {
      try {
        const value = key ? key.evaluate(spender) : 'all';
        return value === '' || typeof value === 'object' ? undefined : value?.toString();
      } catch {
        return undefined;
      }
    };
    const isPerTrace = key?.source.trim() === 'trace_id';
    const rule: Budget = {
      isPerTrace,
      name: context.name,
      unit,
      limit: settings[`limit_${unit}`] ?? 0,
      warnAt: [...new Set(warn_at)].sort((a, b) => a - b),
      window,
      expireAfter: expire_after ?? (window !== undefined || isPerTrace ? DAY : 30 * DAY),
      covers: (spender) => (when ? when.evaluate(spender) : true),
      keyOf,
      // Masking the finished key would miss a secret that is known by its attribute's name, or joined to other text.
      labelOf: (spender) => keyOf(masked(spender, context.mask)) ?? '[redacted]',
    };

    const toScore = scoreMaker(context, 'trace');
    const countOutcome = evaluationCounter(context);
    const decide = (run: Run, stage: Stage) => {
      const balances = stage.ledger.balances(run);
      if (!balances) return [];
      // The balances count the calls that lack a price or usage, so only missing spans are left to doubt.
      const verdict = unlessInDoubt(verdictOf(balances, rule), run.row, () => ({}));
      const score = toScore(resultOf(verdict, 'numeric'), run.row, run);
      stage.effect(run, countOutcome(outcomeOfScore(score)));
      return [score];
    };
    const score = (run: Run, stage: Stage): Run => {
      return { ...run, scores: [...run.scores, ...(stage.once(run, () => decide(run, stage)) ?? [])] };
    };
    return { budget: rule, operator: (stage) => map((runs) => runs.map((run) => score(run, stage))) };
  },
});

/** Masks the fields as `redact` masks a row: everything but the ids of the trace and the session. */
function masked(spender: Spender, mask: (text: string) => string): Spender {
  const text = (value: string | null) => value && mask(value);
  const fields = (value: Fields) => asFields(parseJson(mask(stringifyJson(value)))) ?? {};
  return {
    trace_id: spender.trace_id,
    session_id: spender.session_id,
    user_id: text(spender.user_id),
    service: text(spender.service),
    environment: text(spender.environment),
    case_id: text(spender.case_id),
    model: text(spender.model),
    provider: text(spender.provider),
    attributes: () => fields(spender.attributes()),
    metadata: () => fields(spender.metadata()),
  };
}

/** A run is judged by the fullest of the accounts that it was charged to. */
function verdictOf(balances: readonly Balance[], { unit, limit }: Budget): Verdict {
  const [fullest] = balances.toSorted((a, b) => b.spent - a.spent);
  if (!fullest) return { skipped: "the run lacks a value that the budget's key needs, and was not charged" };
  const { key, spent, isOver, window } = fullest;
  const gaps = balances.reduce((sum, each) => sum + each.gaps, 0);
  const isOwnShare = balances.some((each) => each.isOwnShare);
  const isLost = balances.some((each) => each.isLost);
  const show = (amount: number) => (unit === 'usd' ? dollars(amount) : `${amount} ${unit}`);
  const metadata = {
    key,
    [`limit_${unit}`]: limit,
    ...windowFields(window),
    ...(gaps > 0 && { unpriced_calls: gaps }),
  };
  if (isOver)
    return {
      value: spent,
      passed: false,
      comment: `${gaps > 0 || isOwnShare || isLost ? 'at least ' : ''}${show(spent)} is over the budget of ${show(limit)}`,
      metadata,
    };
  if (isOwnShare) return { skipped: 'the run is charged, but the shared total could not be read from NATS', metadata };
  if (isLost) return { skipped: `${show(spent)} is only a lower bound: the stored total was damaged`, metadata };
  if (gaps > 0)
    return {
      skipped: `${show(spent)} is only a lower bound: ${gaps} call(s) have no price or no token counts`,
      metadata,
    };
  return { value: spent, passed: true, metadata };
}
