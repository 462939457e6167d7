import { isDeepStrictEqual } from 'node:util';
import { TENANTS } from './workload.js';

// The checker. It imports nothing of evalcol, and knows the right answers from the workload alone.

const SCORES = ['all', 'llm_judge', 'no_errors', 'run', 'tenant'];
const MOST_SHOWN = 20;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) if (!groups.get(keyOf(item))?.push(item)) groups.set(keyOf(item), [item]);
  return groups;
}

const total = (runs) => runs.reduce((sum, { nanodollars }) => sum + nanodollars, 0);
const idsOf = (records) => records.map(({ id }) => id).sort();

function essenceOf({ input, output, llm_calls, tool_calls, flags, usage }) {
  const { input_tokens, output_tokens } = usage ?? {};
  return { input, output, llm_calls, tools: tool_calls.map(({ name }) => name), flags, input_tokens, output_tokens };
}

/** By process: how many of its calls to the judge were made again. */
export function repeatedCalls({ judgeCalls }) {
  const inVain = [...groupBy(judgeCalls, ({ about }) => about).values()].flatMap((calls) => calls.slice(0, -1));
  return new Map([...groupBy(inVain, ({ life }) => life)].map(([life, calls]) => [life, calls.length]));
}

/** The first ways in which the evidence breaks the promise for these runs. A process may lose `inFlight` judge calls. */
export function audit(runs, evidence, { inFlight = 0 } = {}) {
  const breaches = [];
  const check = (subject, found, wanted) => {
    if (!isDeepStrictEqual(found, wanted))
      breaches.push(`${subject}: ${JSON.stringify(found)} instead of ${JSON.stringify(wanted)}`);
  };
  const names = SCORES.filter((name) => evidence.spent || !['all', 'tenant'].includes(name));
  const rows = groupBy(evidence.rows, ({ id }) => id);
  const [scores, delivered] = [evidence.scores, evidence.delivered].map((all) => groupBy(all, (one) => one.trace_id));
  for (const { id, row, nanodollars } of runs) {
    const own = scores.get(id) ?? [];
    check(`rows of ${id}`, (rows.get(id) ?? []).map(essenceOf), [row]);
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
  check('repeated alerts', evidence.alerts.length - new Set(idsOf(evidence.alerts)).size, 0);
  if (evidence.spent)
    check('spend', evidence.spent, {
      all: total(runs),
      ...Object.fromEntries(TENANTS.map((key) => [key, total(runs.filter(({ tenant }) => tenant === key))])),
    });
  for (const [life, calls] of repeatedCalls(evidence))
    if (calls > inFlight) breaches.push(`${calls} judge calls of "${life}" were repeated, with ${inFlight} in flight`);
  return breaches.slice(0, MOST_SHOWN);
}

/** What must not depend on faults. */
export function outcomeOf({ scores, alerts, spent }) {
  return { scores: scores.map(({ id, timestamp }) => `${id} ${timestamp}`).sort(), alerts: idsOf(alerts), spent };
}
