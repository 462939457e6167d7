import { z } from 'zod';
import { names } from '../component/settings.js';
import type { Row } from '../model/row.js';
import { defineEvaluator } from './define.js';
import { callGap, withAnswerKey } from './evidence.js';
import { excerpt, verdictFrom } from './findings.js';

const overridable = z.strictObject({
  expected_actions: names.default([]).describe('Actions that must be taken.'),
  forbidden_actions: names.default([]).describe('Actions that must not be taken.'),
  action_match: z
    .enum(['ordered', 'exact', 'set'])
    .default('ordered')
    .describe(
      '`ordered`: the expected actions in order, with others allowed between. `exact`: in order, with no others. `set`: each at least once.',
    ),
});

type Compare = (taken: readonly string[], expected: readonly string[]) => string[];

const COMPARISONS: Readonly<Record<z.output<typeof overridable>['action_match'], Compare>> = {
  set: (taken, expected) =>
    expected.filter((action) => !taken.includes(action)).map((action) => `${action} was never taken`),
  ordered(taken, expected) {
    let from = 0;
    for (const [index, action] of expected.entries()) {
      from = taken.indexOf(action, from) + 1;
      if (from === 0)
        return [
          taken.includes(action) ? `${action} was not taken after ${expected[index - 1]}` : `${action} was never taken`,
        ];
    }
    return [];
  },
  exact(taken, expected) {
    const at = [...taken, undefined].findIndex((action, index) => action !== expected[index]);
    if (at < 0) return [];
    const action = taken[at];
    if (action === undefined) return [`action ${at + 1} (${expected[at]}) is missing`];
    return [`action ${at + 1} is ${excerpt(action)}, where ${expected[at] ?? 'nothing more'} was expected`];
  },
};

const listedActions = ({ metadata }: Row) => names.safeParse(metadata.agent_actions).data;

export const actionCorrectness = defineEvaluator({
  type: 'action_correctness',
  summary:
    "Fails a run that takes the wrong actions. Its actions are `metadata.agent_actions`, or else its tool calls. A row's `expected` can override any of these settings.",
  config: overridable,
  examples: [{ expected_actions: ['lookup_order', 'issue_refund'], forbidden_actions: ['delete_account'] }],
  evidence: (_, row) => ({ reads: listedActions(row) ? [] : ['tool_calls'] }),
  evaluate(row, config) {
    const { expected_actions, forbidden_actions, action_match } = withAnswerKey(config, overridable, row.expected);
    if (expected_actions.length + forbidden_actions.length === 0)
      return { skipped: 'there is nothing to check: set expected_actions or forbidden_actions' };
    const listed = listedActions(row);
    const taken = listed ?? row.tool_calls.map(({ name }) => name);
    const gap = listed ? undefined : callGap(row);

    const findings = forbidden_actions
      .filter((action) => taken.includes(action))
      .map((action) => `${action} is forbidden`);
    if (!gap && expected_actions.length > 0) findings.push(...COMPARISONS[action_match](taken, expected_actions));
    return verdictFrom(findings, gap);
  },
});
