import type { ComponentContext } from '../component/definition.js';
import { occasionalWarnings } from '../component/host.js';
import { defineProcessor, type Normalizer } from '../component/processor.js';
import { readExpected } from '../datasets/answer-key.js';
import { withCost } from '../datasets/cost.js';
import { ContractError } from '../lib/errors.js';
import { lazy, memoize } from '../lib/memo.js';
import { makeRow, type Row } from '../model/row.js';
import { type Run, runOf } from '../model/run.js';
import type { Trace } from '../model/span.js';
import { Analysis } from '../normalize/analysis.js';
import { SessionTotals } from '../normalize/billing/session-totals.js';
import type { Convention } from '../normalize/convention.js';
import { ConventionMatcher } from '../normalize/convention-matcher.js';
import { hintsFor } from '../normalize/hints.js';
import { attributeObject, identityFinder, isJudgeCall, mergeAttributes } from '../normalize/identity.js';
import { precompute } from '../normalize/precompute.js';
import { findProvenance } from '../normalize/provenance.js';
import { buildRow } from '../normalize/row.js';
import { normalizeSettings } from '../normalize/settings.js';
import { callsOfTrace, spendingOfRow, spendingOfTrace } from '../normalize/spending.js';
import { observe, subtree, wholeTrace } from '../normalize/tree.js';

/** `conventions` are those that plug-ins add. */
export function defineNormalize(conventions: readonly Convention[] = []) {
  return defineProcessor({
    type: 'normalize',
    role: 'normalizer',
    summary:
      'Turns the spans of a trace into a row. Every pipeline begins with it: name it only to change its settings.',
    config: normalizeSettings,
    examples: [
      {
        fields: { input: 'app.question', session_id: 'app.chat' },
        model_aliases: { 'prod-chat': 'gpt-4o' },
        sources: [{ service: 'billing-agent', input_includes_cache: false }],
      },
    ],
    create: (settings, context) => createNormalizer(new ConventionMatcher(settings, conventions), context),
  });
}

/** Most traces with no GenAI span are health checks, so only the first are searched for an unknown producer's keys. */
const MAX_PLAIN_TRACES_SEARCHED = 200;

function createNormalizer(matcher: ConventionMatcher, context: ComponentContext): Normalizer {
  const { settings } = matcher;
  const findIdentity = identityFinder(settings.fields);
  const warn = occasionalWarnings(context);
  const maskName = memoize(context.mask, 1000);
  const sessionTotals = new SessionTotals();

  let plainTracesToSearch = MAX_PLAIN_TRACES_SEARCHED;

  const analyse = (trace: Trace): Analysis => {
    const observations = observe(trace, matcher);
    // Facts are otherwise read on demand, and a plug-in's reader must not first fail after the row has been made.
    for (const fact of matcher.addedFacts) for (const observation of observations) observation.fact(fact);
    sessionTotals.remember(observations);
    const expected = attributeObject(observations, 'evalcol.expected');
    return new Analysis(wholeTrace(trace, observations), {
      trace,
      identity: findIdentity(observations),
      identityOf: findIdentity,
      attributes: lazy(() => mergeAttributes(observations, matcher)),
      isJudgeCall: isJudgeCall(trace.id, observations),
      expected: expected && readExpected(expected),
      stateDiff: attributeObject(observations, 'evalcol.state_diff'),
      matcher,
      prices: context.prices,
      sessionTotals,
    });
  };

  /** An error in one trace must not affect the others. */
  const guarded = <Result>(trace: Trace, read: (trace: Trace) => Result): Result | undefined => {
    try {
      return read(trace);
    } catch (error) {
      // An unexpected error's message may quote the trace, so only its name is logged.
      const problem =
        error instanceof ContractError
          ? `could not be read: ${error.message}`
          : `could not be read (${(error as Error).name}). This is a bug in evalcol: please report it`;
      warn('unreadable', `Trace ${trace.id} ${problem}`);
      return undefined;
    }
  };

  const toRuns = (traces: readonly Trace[]): Run[] => {
    const analyses = traces.map((trace) => guarded(trace, analyse));
    precompute(analyses.filter((each) => each !== undefined));
    return traces.map((trace, index) => {
      const analysis = analyses[index];
      return (analysis && guarded(trace, () => toRun(analysis))) ?? runOf(unreadable(trace));
    });
  };

  return {
    toRuns,
    hintOn({ row, provenance }) {
      if (row.flags.length === 0) return undefined;
      const isSearched = row.flags.includes('not_llm')
        ? plainTracesToSearch-- > 0
        : row.flags.includes('unread_content');
      const hints = hintsFor(row, (isSearched && provenance?.().unread) || [], maskName);
      if (hints.length === 0) return undefined;
      return () => {
        for (const [topic, message] of hints) warn(topic, message);
      };
    },
    adopt: (row) => runOf(withCost(row, context.prices, settings.model_aliases)),
    spending: (trace, isClosed) =>
      guarded(trace, () => spendingOfTrace(analyse(trace), isClosed, context.clock.date())) ??
      spendingOfRow(unreadable(trace)),
    spendingOfRow,
    awaitsTool: (trace) => guarded(trace, () => analyse(trace).calls.at(-1)?.askedForTool) ?? false,
  };
}

function toRun(analysis: Analysis): Run {
  const { branch, facts } = analysis;
  const { observations } = branch;
  return runOf(buildRow(analysis), {
    spanRows: lazy(() => observations.map((each) => buildRow(new Analysis(subtree(each, observations), facts)))),
    provenance: () => findProvenance(analysis),
    calls: callsOfTrace(analysis),
  });
}

function unreadable({ id, spans }: Trace): Row {
  return makeRow({ id, trace_id: id, spans, flags: ['unreadable'] });
}
