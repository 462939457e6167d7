import type { ChatMessage } from '../../model/row.js';
import { excerpt } from '../findings.js';
import { pairUp } from './pairing.js';

export interface Call {
  readonly name: string;
  /** Undefined when they were not recorded. */
  readonly arguments: unknown;
  /** From 1, among all the calls of its side. */
  readonly number: number;
}

/** A message, as far as a trajectory is concerned. */
export interface Step {
  readonly role: ChatMessage['role'];
  readonly calls: readonly Call[];
}

export type Mode = 'strict' | 'unordered' | 'subset' | 'superset';

/** The arguments in which two calls of one tool differ. */
export type Differ = (actual: Call, expected: Call) => readonly string[];

export interface Comparison {
  readonly findings: readonly string[];
  /** Whether the agent made a call that nothing in the reference accounts for. More evidence could not mend that. */
  readonly hasExtra: boolean;
  /** The share of the calls that count in this mode which were paired. */
  readonly share: number;
}

export const callsOf = (steps: readonly Step[]) => steps.flatMap(({ calls }) => calls);

export function compare(mode: Mode, actual: readonly Step[], reference: readonly Step[], differ: Differ): Comparison {
  if (mode !== 'strict') return compareCalls(mode, callsOf(actual), callsOf(reference), differ);
  const overall = compareCalls('unordered', callsOf(actual), callsOf(reference), differ);
  const length = Math.max(actual.length, reference.length);
  const atEach = Array.from({ length }, (_, index) => compareSteps(index + 1, actual[index], reference[index], differ));
  // After one message too many or too few, all the later ones differ. The calls that differ overall say more.
  const findings = [...(atEach.find((each) => each.length > 0) ?? [])];
  if (findings.length > 0)
    findings.push(...overall.findings.filter((each) => !findings.some((known) => known.endsWith(each))));
  return {
    findings,
    hasExtra: overall.hasExtra,
    share: length === 0 ? 1 : atEach.filter((each) => each.length === 0).length / length,
  };
}

function compareSteps(number: number, actual: Step | undefined, expected: Step | undefined, differ: Differ): string[] {
  const describe = ({ role, calls }: Step) =>
    calls.length > 0 ? `${role}, calling ${excerpt(calls.map(({ name }) => name).join(', '))}` : role;
  if (!actual) return expected ? [`message ${number} (${describe(expected)}) is missing`] : [];
  if (!expected) return [`message ${number} (${describe(actual)}) is extra`];
  if (actual.role !== expected.role)
    return [`message ${number} is (${describe(actual)}), and the reference has (${describe(expected)})`];
  return compareCalls('unordered', actual.calls, expected.calls, differ).findings.map(
    (finding) => `in message ${number}, ${finding}`,
  );
}

function compareCalls(
  mode: Exclude<Mode, 'strict'>,
  actual: readonly Call[],
  reference: readonly Call[],
  differ: Differ,
): Comparison {
  const fits = (made: Call, wanted: Call) => made.name === wanted.name && differ(made, wanted).length === 0;
  const partners = pairUp(reference.length, actual.length, (left, right) =>
    fits(actual[right] as Call, reference[left] as Call),
  );
  const answered = new Set(partners);
  const extra = actual.filter((_, index) => partners[index] === undefined);
  const missing = reference.filter((_, index) => !answered.has(index));
  const hasExtra = mode !== 'superset' && extra.length > 0;
  const counted = {
    unordered: Math.max(actual.length, reference.length),
    subset: actual.length,
    superset: reference.length,
  }[mode];
  const share = counted === 0 ? 1 : (actual.length - extra.length) / counted;

  const label = ({ number, name }: Call) => `call ${number} (${excerpt(name)})`;
  const findings: string[] = [];
  for (const wanted of missing) {
    const gap = (made: Call) => differ(made, wanted).length;
    const [nearest] = extra.filter(({ name }) => name === wanted.name).sort((a, b) => gap(a) - gap(b));
    if (nearest) {
      extra.splice(extra.indexOf(nearest), 1);
      findings.push(
        `${label(nearest)} differs from the reference in ${differ(nearest, wanted).slice(0, 5).join(', ')}`,
      );
    } else if (mode !== 'subset') findings.push(`the reference's ${label(wanted)} is missing`);
  }
  if (mode !== 'superset') for (const made of extra) findings.push(`${label(made)} is extra`);
  return { findings, hasExtra, share };
}
