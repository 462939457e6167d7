import { expect, test } from 'vitest';
import { SECOND, startTestService } from '../support/service.js';
import { agent, llm, span } from '../support/spans.js';

test('a budget in dollars sees the charges and gaps of embeddings, and a budget of calls does not', async () => {
  const service = await startTestService({
    processors: {
      'budget/usd': { key: 'trace_id', limit_usd: 0.01 },
      'budget/calls': { key: 'trace_id', limit_calls: 1 },
    },
  });
  const run = (trace, tokens) => [
    agent(1, { trace, input: 'Hi', output: 'Hello' }),
    llm(2, { trace, model: 'gpt-4o-mini', tokens: [1000, 100] }),
    span(
      3,
      { trace },
      {
        'gen_ai.operation.name': 'embeddings',
        'gen_ai.request.model': 'text-embedding-3-small',
        'gen_ai.usage.input_tokens': tokens,
      },
    ),
  ];
  await service.send([...run(1, 1000), ...run(2, 1_000_000), ...run(3, undefined)]);
  await service.wait(10 * SECOND);
  const verdicts = (name) =>
    Object.fromEntries(
      service
        .scores()
        .filter((score) => score.name.endsWith(name) && score.passed != null)
        .map((score) => [Number(score.trace_id), score.passed]),
    );
  expect(verdicts('usd')).toEqual({ 1: true, 2: false });
  expect(verdicts('calls')).toEqual({ 1: true, 2: true, 3: true });
});
