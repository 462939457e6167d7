import type { Analysis } from './analysis.js';
import type { Observation } from './observation.js';

// What nearly every row needs, each after what it is made from.
const OF_MODEL_SPANS: readonly ((span: Observation) => unknown)[] = [
  (span) => span.fact('output'),
  (span) => span.response,
  (span) => span.tokens,
  (span) => span.fact('completion'),
  (span) => span.completion,
];
const OF_TRACES: readonly ((analysis: Analysis) => unknown)[] = [
  (analysis) => analysis.mainCalls,
  (analysis) => analysis.toolRuns,
  (analysis) => analysis.toolUses,
  (analysis) => analysis.cost,
  (analysis) => analysis.input,
  (analysis) => analysis.output,
];

/**
 * Works out one part for a whole batch, then the next. A part's code can stay in the CPU's caches, where a whole row's
 * cannot, so this is quicker than one trace after another. It changes no result.
 */
export function precompute(batch: readonly Analysis[]): void {
  const modelSpans: Observation[] = [];
  for (const { branch } of batch)
    for (const span of branch.observations) if (span.role === 'llm') modelSpans.push(span);
  try {
    for (const read of OF_MODEL_SPANS) for (const span of modelSpans) read(span);
    for (const read of OF_TRACES) for (const analysis of batch) read(analysis);
  } catch {
    // A row that needs the faulty part meets the fault again. The others work out the rest as they are built.
  }
}
