import { isDeepStrictEqual } from 'node:util';
import { TENANTS } from './workload.js';

// The audit imports no code from evalcol. It derives the expected results from the workload alone.

const SCORES = ['all', 'llm_judge', 'no_errors', 'run', 'tenant'];
const MAX_VIOLATIONS_SHOWN = 20;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const total = (runs) => runs.reduce((sum, { nanodollars }) => sum + nanodollars, 0);
const idsOf = (records) => records.map(({ id }) => id).sort();

function checkedFieldsOf({ input, output, llm_calls, tool_calls, flags, usage }) {
  const { input_tokens, output_tokens } = usage ?? {};
  return { input, output, llm_calls, tools: tool_calls.map(({ name }) => name), flags, input_tokens, output_tokens };
}

/** Counts, for each process, its judge calls that were later made again. */
export function repeatedCalls({ judgeCalls }) {
  const wasted = [...groupBy(judgeCalls, ({ about }) => about).values()].flatMap((calls) => calls.slice(0, -1));
  return new Map([...groupBy(wasted, ({ caller }) => caller)].map(([caller, calls]) => [caller, calls.length]));
}

/**
 * Compares what was observed with what these runs should produce, and returns the first few violations. Up to `inFlight`
 * judge calls of each process may be repeated, because a killed process loses the calls that it has in flight.
 */
export function audit(runs, observed, { inFlight = 0 } = {}) {
  const violations = [];
  const check = (subject, found, wanted) => {
    if (!isDeepStrictEqual(found, wanted))
      violations.push(`${subject}: ${JSON.stringify(found)} instead of ${JSON.stringify(wanted)}`);
  };
  const names = SCORES.filter((name) => observed.spent || !['all', 'tenant'].includes(name));
  const rows = groupBy(observed.rows, ({ id }) => id);
  const [scores, delivered] = [observed.scores, observed.delivered].map((all) => groupBy(all, (one) => one.trace_id));
  for (const { id, row, nanodollars } of runs) {
    const own = scores.get(id) ?? [];
    check(`rows of ${id}`, (rows.get(id) ?? []).map(checkedFieldsOf), [row]);
    check(
      `scores of ${id}`,
      own.map(({ name, status }) => `${name} ${status}`).sort(),
      names.map((name) => `${name} scored`),
    );
    check(`bill of ${id}`, Math.round(own.find(({ name }) => name === 'run')?.value * 1e9), nanodollars);
    check(`deliveries of ${id}`, [...new Set(idsOf(delivered.get(id) ?? []))], idsOf(own));
  }
  const sent = new Set(idsOf(runs));
  const seen = new Set([...rows.keys(), ...scores.keys(), ...delivered.keys()]);
  check(
    'traces that nobody sent',
    [...seen].filter((id) => !sent.has(id)),
    [],
  );
  check('repeated alerts', observed.alerts.length - new Set(idsOf(observed.alerts)).size, 0);
  if (observed.spent)
    check('spend', observed.spent, {
      all: total(runs),
      ...Object.fromEntries(TENANTS.map((key) => [key, total(runs.filter(({ tenant }) => tenant === key))])),
    });
  for (const [caller, calls] of repeatedCalls(observed))
    if (calls > inFlight)
      violations.push(`${calls} judge calls of "${caller}" were repeated, with ${inFlight} in flight`);
  return violations.slice(0, MAX_VIOLATIONS_SHOWN);
}

/** Picks the results that must be the same with and without failures. */
export function outcomeOf({ scores, alerts, spent }) {
  return { scores: scores.map(({ id, timestamp }) => `${id} ${timestamp}`).sort(), alerts: idsOf(alerts), spent };
}
