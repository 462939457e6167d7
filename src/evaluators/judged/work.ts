import type { ComponentContext } from '../../component/definition.js';
import { occasionalWarnings } from '../../component/host.js';
import { type Answer, JUDGE_PREAMBLE, type Judge, type Judgement } from '../../component/judge.js';
import { names } from '../../component/settings.js';
import { sumOf } from '../../lib/lists.js';
import type { Row } from '../../model/row.js';
import type { Score } from '../../model/score.js';
import { answerDoubt } from '../evidence.js';
import type { SlowWork } from '../scoring.js';
import type { Verdict } from '../verdict.js';
import { MissingPart } from './material.js';
import { decide } from './panel.js';
import { type PromptSpec, renderPrompt, rubricHash } from './prompt.js';

const toPanel = (judgeNames: readonly string[]) => ({ judgeNames: [...new Set(judgeNames)] });
type Panel = ReturnType<typeof toPanel>;

/** An empty list stands for the config's only judge. */
export const judgeSetting = names
  .prefault([])
  .transform(toPanel)
  .describe("A name from the config's `judges`, or a list for a panel that votes. Optional if there is only one.");

export const optionalJudgeSetting = names.transform(toPanel).optional();

/** A prompt for the judge, and the function that turns the judge's value into the score's. */
export interface JudgeTask extends PromptSpec {
  interpret(value: Judgement['value']): { readonly value: Judgement['value']; readonly passed?: boolean | undefined };
}

/** Scores rows with judges. `taskFor` may return a verdict to bypass them, or throw `MissingPart` to skip the row. */
export function judgedWork(
  { judgeNames }: Panel,
  context: ComponentContext,
  taskFor: (row: Row, scores: readonly Score[]) => JudgeTask | Verdict,
): SlowWork {
  const panel =
    judgeNames.length > 0 ? judgeNames.map((name) => context.judges.get(name) as Judge) : [...context.judges.values()];
  const maxInput = Math.min(...panel.map((judge) => judge.maxInput));
  const warn = occasionalWarnings(context);

  const isJudgeCall = ({ input, output, messages }: Row) =>
    messages.some(({ role, content }) => role === 'system' && content?.startsWith(JUDGE_PREAMBLE)) ||
    [...context.judges.values()].some((judge) => [input, output].some((text) => text && judge.recognises(text)));

  const prepare = (row: Row, scores: readonly Score[]): JudgeTask | Verdict => {
    if (isJudgeCall(row)) {
      warn(
        'echo',
        `${context.id} skipped a trace of a judge's own call, which something sent back here. Stop tracing those calls, or pass on their traceparent header`,
      );
      return { skipped: "this is a judge's own call" };
    }
    const doubt = answerDoubt(row);
    if (doubt) return { skipped: doubt };
    try {
      return taskFor(row, scores);
    } catch (error) {
      if (error instanceof MissingPart) return { skipped: `the row has no ${error.message}` };
      throw error;
    }
  };

  return {
    // Each judge enforces its own limit. Twice that keeps it busy while some calls wait to be retried.
    concurrency: Math.max(...panel.map((judge) => judge.concurrency)) * 2,
    quota: Math.min(...panel.map((judge) => judge.quota)),
    windDown() {
      for (const judge of panel) judge.windDown();
    },
    close: async () => void (await Promise.all(panel.map((judge) => judge.close()))),
    precheck(row, scores) {
      const prepared = prepare(row, scores);
      return 'parts' in prepared ? undefined : prepared;
    },
    async evaluate(row, { scores, since, proceed, isRevision = false }) {
      const task = prepare(row, scores);
      if (!('parts' in task)) return [task];
      const { question, isCut } = renderPrompt(task, maxInput);
      const options = { since, proceed, row: { id: row.id, isRevision }, mask: context.mask };
      const answers = await Promise.all(panel.map((judge) => judge.ask(question, options)));
      return [verdictOf(task, panel, answers, isCut)];
    },
  };
}

function verdictOf(task: JudgeTask, panel: readonly Judge[], answers: readonly Answer[], isCut: boolean): Verdict {
  const costs = answers.map(({ nanodollars }) => nanodollars);
  const isMock = panel.some(({ provider }) => provider === 'mock');
  const isPanel = panel.length > 1;
  const metadata = {
    judge: panel.map(({ name }) => name).join(', '),
    model: panel.map(({ model }) => model).join(', '),
    rubric_hash: rubricHash(task),
    cost_usd: costs.includes(null) ? null : sumOf(costs, Number) / 1e9,
    ...(isMock && { mock: true }),
    ...(isCut && { truncated: true }),
    ...(answers.every(({ isCached }) => isCached) && { cached: true }),
    ...(isPanel && {
      votes: Object.fromEntries(panel.map(({ name }, index) => [name, voteOf(answers[index] as Answer)])),
    }),
  };

  const judgements = answers.filter((answer) => 'value' in answer);
  if (judgements.length === 0) {
    const error = answers.find((answer) => 'error' in answer)?.error;
    return error === undefined
      ? { skipped: answers.find((answer) => 'skipped' in answer)?.skipped ?? '', metadata }
      : { error, metadata };
  }
  const votes = judgements.map((judgement) => judgement.value);
  const { value, disagreement } = decide(task.scale, votes);
  const distance = (judgement: Judgement) =>
    typeof value === 'number' ? Math.abs(Number(judgement.value) - value) : Number(judgement.value !== value);
  const { reasoning } = judgements.reduce((nearest, each) => (distance(each) < distance(nearest) ? each : nearest));
  const notes = [
    isMock && !reasoning.startsWith('mock') && '[a mock judge voted]',
    isCut && '[the judge saw a cut version of the row]',
    isPanel && disagreement && '[the panel disagreed]',
  ];
  return {
    ...task.interpret(value),
    isCategory: true,
    comment: [reasoning, ...notes].filter(Boolean).join(' ') || undefined,
    metadata: { ...metadata, ...(isPanel && { disagreement }) },
  };
}

function voteOf(answer: Answer): unknown {
  return 'value' in answer ? answer.value : 'error' in answer ? { error: answer.error } : { skipped: answer.skipped };
}
