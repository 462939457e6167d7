import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { makesScores, type ProcessorDefinition } from '../../component/processor.js';
import { formatDuration } from '../../component/settings.js';
import type { Config } from '../../config/load.js';
import { defineSlowEvaluator } from '../../evaluators/define.js';
import { verdictsOf } from '../../evaluators/own-code.js';
import type { Verdict } from '../../evaluators/verdict.js';
import { describeError, SetupError } from '../../lib/errors.js';
import { parseExactly, stringifyJson } from '../../lib/exact-json.js';
import { makeRow } from '../../model/row.js';
import { type EvaluatorRequest, requestFor } from '../../user-code/request.js';
import { ARGUMENTS, signatureOf } from '../../user-code/signature.js';
import type { SummaryScore } from '../scorecard/scorecard.js';
import type { Case } from './cases.js';
import type { TrialOptions } from './run-trials.js';

// Evaluators that are passed in as functions. They run in this process.

export type EvaluatorFunction = (first: never, second: never) => unknown;
/** Functions by name. In a list, each function goes by its own name. */
export type Functions = readonly EvaluatorFunction[] | Readonly<Record<string, EvaluatorFunction>>;

type Limits = Pick<TrialOptions, 'concurrency' | 'timeout'>;

function named(functions: Functions, kind: string): (readonly [string, EvaluatorFunction])[] {
  const entries = Array.isArray(functions)
    ? functions.map((each, at) => [each?.type ?? (each?.name || `${kind}_${at + 1}`), each] as const)
    : Object.entries(functions);
  for (const [name, each] of entries)
    if (typeof each !== 'function') throw new SetupError(`${kind} "${name}" is not a function`);
  return entries;
}

async function verdictsFrom(call: () => unknown, name: string, timeout: number): Promise<Verdict[]> {
  const done = new AbortController();
  const late = sleep(timeout, undefined, { signal: done.signal }).then(() => {
    throw new Error(`no answer in ${formatDuration(timeout)} (timeout)`);
  });
  try {
    const returned = await Promise.race([(async () => call())(), late]);
    return returned === undefined
      ? [{ error: 'the code returned no result' }]
      : verdictsOf(returned, { categorical: false }, name);
  } catch (error) {
    return [{ error: describeError(error) }];
  } finally {
    done.abort();
  }
}

function definitionOf(name: string, evaluator: EvaluatorFunction, limits: Limits): ProcessorDefinition {
  // A built-in evaluator, such as `pii`, is a processor definition already.
  if ('create' in evaluator) return evaluator as unknown as ProcessorDefinition;
  let argumentsFor: (request: EvaluatorRequest) => unknown[];
  try {
    argumentsFor = ARGUMENTS[signatureOf(evaluator.toString())];
  } catch {
    throw new SetupError(
      `The parameters of evaluator "${name}" do not say what it takes. Name them (row), (run, example) or (example, result)`,
    );
  }
  return defineSlowEvaluator({
    type: 'function',
    summary: '',
    scoreType: 'numeric',
    config: z.strictObject({}),
    examples: [],
    slowWork: () => ({
      concurrency: limits.concurrency,
      quota: Infinity,
      readsSpans: true,
      close: async () => {},
      evaluate(row, { spanRows }) {
        const request = parseExactly(stringifyJson(requestFor(row, spanRows, {}))) as EvaluatorRequest;
        const given = argumentsFor(request) as [never, never];
        return verdictsFrom(() => evaluator(...given), name, limits.timeout);
      },
    }),
  });
}

/** Adds the functions as evaluators at the start of every pipeline, so they see rows before any `redact`. */
export function withFunctions(config: Config, functions: Functions, limits: Limits): Config {
  const taken = new Set(config.processors.filter(({ definition }) => makesScores(definition)).map(({ name }) => name));
  const added = named(functions, 'evaluator').map(([name, evaluator]) => {
    if (taken.has(name)) throw new SetupError(`Two evaluators are named "${name}"`);
    taken.add(name);
    const definition = definitionOf(name, evaluator, limits);
    const { data, error } = definition.config.safeParse({});
    if (error) throw new SetupError(`Evaluator "${name}" needs settings. Put it in the config`);
    return { id: `${definition.type}/${name}`, name, definition, config: data };
  });
  return {
    ...config,
    processors: [...added, ...config.processors],
    pipelines: config.pipelines.map((each) => ({
      ...each,
      processors: [...added.map(({ id }) => id), ...each.processors],
    })),
  };
}

/** Returns a function that calls each summary evaluator once. An evaluator that fails scores null, with the reason. */
export function summarizer(functions: Functions, timeout: number): (cases: readonly Case[]) => Promise<SummaryScore[]> {
  const entries = named(functions, 'summary');
  return async (cases) => {
    const summaries: SummaryScore[] = [];
    for (const [name, summarize] of entries) {
      const requests = structuredClone(cases).map(({ row, scores }) => ({
        ...requestFor(makeRow(row), [], {}),
        scores,
      }));
      const runs = requests.map(({ run, scores }) => ({ ...run, scores }));
      const examples = requests.map(({ example }) => example);
      const lists = {
        runs,
        examples,
        inputs: examples.map(({ inputs }) => inputs),
        outputs: requests.map(({ run }) => run.outputs ?? {}),
        referenceOutputs: examples.map(({ outputs }) => outputs ?? {}),
      };
      // The first argument is both a list and an object, so one call serves both of LangSmith's signatures.
      const call = () => summarize(Object.assign([...runs], lists) as never, examples as never);
      for (const verdict of await verdictsFrom(call, name, timeout)) {
        const [value, comment] =
          'value' in verdict
            ? [verdict.value, verdict.comment]
            : [null, 'error' in verdict ? verdict.error : verdict.skipped];
        const isUsable = typeof value !== 'number' || Number.isFinite(value);
        summaries.push({
          name: verdict.name ?? name,
          value: isUsable ? value : null,
          comment: isUsable ? comment : `the code gave ${value}`,
        });
      }
    }
    return summaries;
  };
}
