import { map } from 'rxjs';
import { z } from 'zod';
import { defineProcessor } from '../../component/processor.js';
import type { Fields } from '../../lib/json.js';
import { abridged } from '../../lib/lists.js';
import { lazy } from '../../lib/memo.js';
import type { Row } from '../../model/row.js';
import type { Run } from '../../model/run.js';
import { rowCounter } from '../row-counter.js';
import { indexBy, MATCH_KEYS, type Reference } from './answer-keys.js';
import { fetchReferences, sourceSettings } from './sources.js';

export const references = defineProcessor({
  type: 'references',
  summary: "Gives rows their answer key from a dataset. Fields that are already in a row's `expected` are kept.",
  config: z
    .strictObject({
      ...sourceSettings,
      by: z
        .enum(['any', 'case_id', 'input'])
        .default('any')
        .describe(
          "`case_id` matches the dataset's `case_id`, else its `id`. `input` ignores letter case and spacing. `any` tries both, in that order.",
        ),
    })
    .refine(
      ({ path, langfuse, langsmith }) => [path, langfuse, langsmith].filter(Boolean).length === 1,
      'give one of path, langfuse and langsmith, to say where the answer keys are',
    ),
  examples: [{ path: 'golden.jsonl', by: 'case_id' }, { langsmith: { dataset: 'golden', as_of: 'prod' } }],
  create({ by, path, ...remote }, context) {
    const { id, log } = context;
    const keys = by === 'any' ? (['case_id', 'input'] as const) : [by];
    const indexes = new Map<keyof typeof MATCH_KEYS, Map<string, Fields | null>>();
    const use = (all: readonly Reference[]) => {
      for (const key of keys) {
        const index = indexBy(all, key);
        indexes.set(key, index);
        const shared = all.filter((each) => index.get(each[key] ?? '') === null).map(({ place }) => place);
        if (shared.length > 0)
          log.warn(
            {},
            `${id}: rows with the same ${key} have different answer keys, so none of them is matched by it: ${abridged(shared).join(', ')}`,
          );
      }
    };
    if (path) use(path.references);
    for (const note of path?.notes ?? []) log.warn({}, `${id}: ${note}`);
    const countRow = rowCounter(context);
    const find = (row: Row) =>
      keys.map((key) => indexes.get(key)?.get(MATCH_KEYS[key](row) ?? '')).find((found) => found !== undefined);

    return {
      isPure: true,
      ...(!path && {
        start: async (state) => use(await fetchReferences(remote, state, context)),
        check: () => fetchReferences(remote, undefined, context).then(() => []),
      }),
      operator: (stage) =>
        map((runs) =>
          runs.map((run): Run => {
            const key = find(run.row);
            countRow(stage, run, key ? 'matched' : key === null ? 'ambiguous' : 'unmatched');
            if (!key) return run;
            // `output` and `outputs` are two forms of one answer.
            const { output: _, outputs: __, ...rest } = key;
            const hasAnswer = (run.row.expected?.output ?? run.row.expected?.outputs) != null;
            const join = (row: Row): Row => ({ ...row, expected: { ...(hasAnswer ? rest : key), ...row.expected } });
            return { ...run, row: join(run.row), spanRows: lazy(() => run.spanRows().map(join)) };
          }),
        ),
    };
  },
});
