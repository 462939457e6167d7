import { z } from 'zod';
import { valueOrFile } from '../datasets/file-setting.js';
import { readSteps } from '../datasets/messages.js';
import { isFromDataset } from '../model/row.js';
import { defineEvaluator } from './define.js';
import { readAnswerKey } from './evidence.js';
import { excerpt, verdictFrom } from './findings.js';

export const graphTrajectoryMatch = defineEvaluator({
  type: 'graph_trajectory_match',
  summary:
    'Fails a run whose `steps` (the graph nodes that it visited) differ from a reference. An interrupt and its resume are two traces: use `level: session` to see both.',
  config: z.strictObject({
    mode: z
      .enum(['strict'])
      .default('strict')
      .describe('Requires the same turns, with the same nodes in the same order.'),
    reference: valueOrFile(readSteps)
      .optional()
      .describe("The expected nodes, one list per turn. A row's `expected.steps` overrides it."),
  }),
  examples: [
    {
      level: 'session',
      reference: [
        ['__start__', 'agent', 'review', '__interrupt__'],
        ['review', 'agent'],
      ],
    },
  ],
  evidence: { reads: ['steps'], needsAll: true },
  evaluate(row, config) {
    const { steps } = row;
    const reference = readAnswerKey(row, 'steps', readSteps) ?? config.reference;
    if (!reference) return { skipped: 'there is no reference: set reference, or give the row expected.steps' };
    if (steps.length === 0 && !isFromDataset(row)) return { skipped: 'the row has no graph steps' };

    const findings: string[] = [];
    for (let turn = 0; turn < Math.max(steps.length, reference.length); turn++) {
      const difference = compareTurn(steps[turn], reference[turn]);
      if (difference) findings.push(`turn ${turn + 1}${difference}`);
    }
    return verdictFrom(findings);
  },
});

function compareTurn(visited?: readonly string[], wanted?: readonly string[]): string | undefined {
  if (!visited) return ` (${excerpt(wanted?.join(', ') ?? '')}) is missing`;
  if (!wanted) return ` (${excerpt(visited.join(', '))}) is extra`;
  const at = [...visited, undefined].findIndex((node, index) => node !== wanted[index]);
  if (at < 0) return undefined;
  const [node, expected] = [visited[at], wanted[at]].map((name) => (name === undefined ? name : excerpt(name)));
  const place = `, step ${at + 1}:`;
  if (node === undefined || (wanted.length > visited.length && visited[at] === wanted[at + 1]))
    return `${place} ${expected} is missing`;
  if (expected === undefined || (visited.length > wanted.length && visited[at + 1] === wanted[at]))
    return `${place} ${node} is extra`;
  return `${place} ${node} ran where ${expected} was expected`;
}
