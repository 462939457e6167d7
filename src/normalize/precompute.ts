import type { Analysis } from './analysis.js';
import type { Observation } from './observation.js';

// The values that nearly every row needs. Each is listed after the values that it depends on.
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
  (analysis) => analysis.tools,
  (analysis) => analysis.cost,
  (analysis) => analysis.input,
  (analysis) => analysis.output,
];

/**
 * Computes one value for a whole batch, then the next. The code for one value fits in the CPU's caches and the code for
 * a whole row does not, so this is faster than building one row after another. The results are the same.
 */
export function precompute(batch: readonly Analysis[]): void {
  const modelSpans: Observation[] = [];
  for (const { branch } of batch)
    for (const span of branch.observations) if (span.role === 'llm') modelSpans.push(span);
  try {
    for (const read of OF_MODEL_SPANS) for (const span of modelSpans) read(span);
    for (const read of OF_TRACES) for (const analysis of batch) read(analysis);
  } catch {
    // The error is thrown again when the affected row is built. The other rows compute what is left on demand.
  }
}
