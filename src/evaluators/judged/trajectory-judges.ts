import { z } from 'zod';
import { valueOrFile } from '../../datasets/file-setting.js';
import { readChatMessages, readSteps } from '../../datasets/messages.js';
import { stringifyJson } from '../../lib/exact-json.js';
import type { Row } from '../../model/row.js';
import { defineSlowEvaluator } from '../define.js';
import { readAnswerKey } from '../evidence.js';
import { conversation, promptBlocks, transcript } from './material.js';
import { checkScale, judgeTaskOf, questionSettings, scoreTypeOf } from './question-settings.js';
import { judgedWork } from './work.js';

/** The two judges have the same settings, except for the form of their `reference`. */
function settingsWith<Reference>(readReference: (value: unknown) => Reference, description: string) {
  return z
    .strictObject({
      criteria: z.string().min(1).optional().describe('Extra criteria that a good path must meet.'),
      reference: valueOrFile(readReference).optional().describe(description),
      ...questionSettings,
    })
    .superRefine(checkScale)
    .refine(({ criteria, prompt }) => !(criteria && prompt), {
      path: ['criteria'],
      message: 'a prompt is the whole question. Put the criteria in it',
    });
}

/** Copies the config's reference into `expected`, unless the row has its own, so that placeholders can read it. */
function withReference(row: Row, field: 'messages' | 'steps', reference: unknown): Row {
  return reference === undefined ? row : { ...row, expected: { [field]: reference, ...row.expected } };
}

function questionAbout(what: string, hasReference: boolean, more: string | undefined): string {
  return [
    `Decide whether ${what} is a sound way to do what the user wanted. In a sound path, each step follows from what was known at that point and brings the goal nearer. A small detour is fine. Going in circles, or acting without the facts, is not.`,
    hasReference
      ? 'The reference shows one right path. The agent need not copy it, but must achieve the same by equivalent steps.'
      : "There is no reference. Take the goal from the user's words.",
    more && `It must also meet these criteria: ${more}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

export const trajectoryJudge = defineSlowEvaluator({
  type: 'trajectory_judge',
  summary:
    "Asks a model whether this turn's messages and tool calls were a sound path to the user's goal. A reference is optional.",
  scoreType: scoreTypeOf,
  config: settingsWith(readChatMessages, "A correct run, as chat messages. A row's `expected.messages` overrides it."),
  examples: [{ judge: 'main', reference: 'refund-path.json' }],
  evidence: ({ prompt }) => ({ reads: ['tool_calls', 'messages', ...(prompt?.reads ?? [])], needsAll: true }),
  slowWork: (config, context) =>
    judgedWork(config.judge, context, (row, scores) => {
      return judgeTaskOf(config, { row: withReference(row, 'messages', config.reference), scores }, () => {
        const reference = transcript(readAnswerKey(row, 'messages', readChatMessages) ?? config.reference ?? []);
        const earlier = row.kind === 'session' ? undefined : conversation(row);
        const trajectory = transcript(row.messages.slice(row.turn_start));
        const what = "the agent's trajectory of messages and tool calls";
        return {
          question: questionAbout(what, reference !== undefined, config.criteria),
          material: promptBlocks({ 'earlier turns': earlier, trajectory, reference }, ['trajectory']),
        };
      });
    }),
});

const listSteps = (steps: readonly (readonly string[])[] = []) =>
  steps.map((nodes, turn) => `turn ${turn + 1}: ${stringifyJson(nodes)}`).join('\n');

export const graphTrajectoryJudge = defineSlowEvaluator({
  type: 'graph_trajectory_judge',
  summary:
    'Asks a model whether the graph nodes that a run visited were a sound path. An interrupt and its resume are two traces: use `level: session` to see both.',
  scoreType: scoreTypeOf,
  config: settingsWith(readSteps, "The expected nodes, one list per turn. A row's `expected.steps` overrides it."),
  examples: [{ judge: 'main', level: 'session', criteria: 'A person approves before any refund.' }],
  evidence: ({ prompt }) => ({ reads: prompt?.reads ?? ['steps'], needsAll: true }),
  slowWork: (config, context) =>
    judgedWork(config.judge, context, (row, scores) => {
      return judgeTaskOf(config, { row: withReference(row, 'steps', config.reference), scores }, () => {
        const reference = listSteps(readAnswerKey(row, 'steps', readSteps) ?? config.reference);
        const what =
          "the path through the agent's graph (__start__ opens a fresh turn, and __interrupt__ is a pause for a person)";
        const messages = transcript(row.messages.slice(row.turn_start));
        return {
          question: questionAbout(what, reference !== '', config.criteria),
          material: promptBlocks({ conversation: messages, steps: listSteps(row.steps), reference }, ['steps']),
        };
      });
    }),
});
