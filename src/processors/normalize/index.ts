import { readExpected } from '../../datasets/answer-key.js';
import { withCost } from '../../datasets/cost.js';
import { occasionalWarnings } from '../../model/host.js';
import { lazy, memoize } from '../../model/memo.js';
import { defineProcessor, type Run, runOf } from '../../model/processor.js';
import { makeRow } from '../../model/row.js';
import type { Trace } from '../../model/span.js';
import { map } from '../../model/streams.js';
import { Dialects } from './dialects.js';
import { hintsFor } from './hints.js';
import { attributeObject, identityFinder, isJudgeCall, mergeAttributes } from './identity.js';
import { buildRow, type TraceFacts } from './row.js';
import { normalizeSettings } from './settings.js';
import { spendingOfRow, spendingOfTrace } from './spending.js';
import { type Branch, observe, subtree, wholeTrace } from './tree.js';
import { findModelCalls } from './twins.js';

export const normalize = defineProcessor({
  type: 'normalize',
  role: 'normalizer',
  summary: 'Turns the spans of a trace into a row. Every pipeline begins with it: name it only to change its settings.',
  config: normalizeSettings,
  examples: [
    {
      fields: { input: 'app.question', session_id: 'app.chat' },
      model_aliases: { 'prod-chat': 'gpt-4o' },
      sources: [{ service: 'billing-agent', input_includes_cache: false }],
    },
  ],
  create(settings, context) {
    const dialects = new Dialects(settings);
    const findIdentity = identityFinder(settings.fields);
    const warn = occasionalWarnings(context);
    const maskName = memoize(context.mask, 1000);

    /** A fault with one trace must cost no other. */
    const reading = <Result>(
      trace: Trace,
      read: (branch: Branch, facts: TraceFacts) => Result,
      fallback: () => Result,
    ): Result => {
      try {
        const observations = observe(trace, dialects);
        const expected = attributeObject(observations, 'evalcol.expected');
        return read(wholeTrace(trace, observations), {
          trace,
          identity: findIdentity(observations),
          identityOf: findIdentity,
          attributes: lazy(() => mergeAttributes(observations, dialects)),
          isJudgeCall: isJudgeCall(trace.id, observations),
          expected: expected && readExpected(expected),
          stateDiff: attributeObject(observations, 'evalcol.state_diff'),
          dialects,
          prices: context.prices,
        });
      } catch (error) {
        // The error's message may quote the trace, so only its kind is logged.
        warn(
          'unreadable',
          `Trace ${trace.id} could not be read (${(error as Error).name}). This is a fault in evalcol: please report it`,
        );
        return fallback();
      }
    };
    const toRun = (branch: Branch, facts: TraceFacts): Run => {
      const { observations } = branch;
      return runOf(
        buildRow(branch, facts),
        lazy(() => observations.map((each) => buildRow(subtree(each, observations), facts))),
      );
    };
    const unreadable = ({ id, spans }: Trace) => makeRow({ id, trace_id: id, spans, flags: ['unreadable'] });

    return {
      stage: 'normalize',
      operator: map((traces) => traces.map((trace) => reading(trace, toRun, () => runOf(unreadable(trace))))),
      hintOn(row) {
        const hints = row.flags.length > 0 ? hintsFor(row, maskName) : [];
        if (hints.length === 0) return undefined;
        return () => {
          for (const [topic, message] of hints) warn(topic, message);
        };
      },
      adopt: (row) => runOf(withCost(row, context.prices, settings.model_aliases)),
      spending: (trace, isClosed) =>
        reading(
          trace,
          (branch, facts) => spendingOfTrace(branch, facts, isClosed, context.clock.date()),
          () => spendingOfRow(unreadable(trace)),
        ),
      spendingOfRow,
      awaitsTool: (trace) =>
        reading(
          trace,
          (branch) => findModelCalls(branch).at(-1)?.askedForTool ?? false,
          () => false,
        ),
    };
  },
});
