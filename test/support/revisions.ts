import { agent, llm, says, tool, user } from './spans.js';

export const CHECKS = {
  no_errors: {},
  cost: { max_usd: 2 },
  tool_call: { forbidden_tools: ['drop_table'] },
  budget: { key: 'trace_id', limit_usd: 2 },
};

/** A whole run that costs $0.003 and passes `CHECKS`. */
export const goodRun = (trace = 1, root = {}) => [
  llm(2, { trace, prompt: [user('Hi')], reply: says('Hello'), tokens: [1000, 100] }),
  agent(1, { trace, input: 'Hi', output: 'Hello', ...root }),
];

/** A call that costs $3, and a forbidden tool. */
export const badSpans = (trace = 1, options = {}) => [
  llm(5, { trace, prompt: [user('More')], reply: says('Done'), tokens: [1_500_000, 0], ...options }),
  tool(6, 'drop_table', { trace, input: {}, output: 'ok', ...options }),
];

/** Keeps the highest revision of each id, as a reader of the files must. Fails if a revision was written twice. */
export function latest(records) {
  const byId = new Map();
  for (const record of records) {
    const [known, revision] = [byId.get(record.id), record.revision ?? 1];
    if (known && (known.revision ?? 1) === revision)
      throw new Error(`revision ${revision} of ${record.id} is repeated`);
    if (!known || (known.revision ?? 1) < revision) byId.set(record.id, record);
  }
  return [...byId.values()];
}

/** The standing outcome of each score, by name. */
export const verdicts = (scores) =>
  Object.fromEntries(latest(scores).map(({ name, status, passed }) => [name, passed ?? status]));
