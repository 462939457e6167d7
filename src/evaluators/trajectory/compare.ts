import type { ChatMessage } from '../../model/row.js';
import { excerpt } from '../findings.js';
import { pairUp } from './pairing.js';

export interface Call {
  readonly name: string;
  /** Undefined when the arguments were not recorded. */
  readonly arguments: unknown;
  /** The call's position in its trajectory, counted from 1. */
  readonly number: number;
}

/** The parts of a message that are compared. */
export interface Step {
  readonly role: ChatMessage['role'];
  readonly calls: readonly Call[];
}

type Mode = 'strict' | 'unordered' | 'subset' | 'superset';

/** Names the arguments in which two calls of one tool differ. */
type DiffArguments = (actual: Call, expected: Call) => readonly string[];

interface TrajectoryComparison {
  readonly findings: readonly string[];
  /** Whether the agent made a call with no match in the reference. Calls missing from the row could not fix that. */
  readonly hasExtra: boolean;
  /** The partial credit: the fraction of calls that match, or in `strict` mode the fraction of messages. */
  readonly fraction: number;
}

export const callsOf = (steps: readonly Step[]) => steps.flatMap(({ calls }) => calls);

export function compare(
  mode: Mode,
  actual: readonly Step[],
  reference: readonly Step[],
  differ: DiffArguments,
): TrajectoryComparison {
  if (mode !== 'strict') return compareCalls(mode, callsOf(actual), callsOf(reference), differ);
  const overall = compareCalls('unordered', callsOf(actual), callsOf(reference), differ);
  const length = Math.max(actual.length, reference.length);
  const atEach = Array.from({ length }, (_, index) => compareSteps(index + 1, actual[index], reference[index], differ));
  // One extra or missing message shifts all later ones, so only the first mismatch is reported, then the overall ones.
  const first = atEach.find((each) => each.length > 0);
  const listed = new Set(first?.map((finding) => finding.replace(/^in message \d+, /, '')));
  const findings = first ? [...first, ...overall.findings.filter((each) => !listed.has(each))] : [];
  const fraction = length === 0 ? 1 : atEach.filter((each) => each.length === 0).length / length;
  return { findings, hasExtra: overall.hasExtra, fraction };
}

function compareSteps(
  number: number,
  actual: Step | undefined,
  expected: Step | undefined,
  differ: DiffArguments,
): string[] {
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
  differ: DiffArguments,
): TrajectoryComparison {
  const fits = (made: Call, wanted: Call) => made.name === wanted.name && differ(made, wanted).length === 0;
  const partners = pairUp(reference.length, actual.length, (left, right) =>
    fits(actual[right] as Call, reference[left] as Call),
  );
  const paired = new Set(partners);
  const extra = actual.filter((_, index) => partners[index] === undefined);
  const missing = reference.filter((_, index) => !paired.has(index));
  const hasExtra = mode !== 'superset' && extra.length > 0;
  const counted = {
    unordered: Math.max(actual.length, reference.length),
    subset: actual.length,
    superset: reference.length,
  }[mode];
  const fraction = counted === 0 ? 1 : (actual.length - extra.length) / counted;

  const label = ({ number, name }: Call) => `call ${number} (${excerpt(name)})`;
  const findings: string[] = [];
  for (const wanted of missing) {
    const distance = (made: Call) => differ(made, wanted).length;
    const [nearest] = extra.filter(({ name }) => name === wanted.name).sort((a, b) => distance(a) - distance(b));
    if (nearest) {
      extra.splice(extra.indexOf(nearest), 1);
      findings.push(
        `${label(nearest)} differs from the reference in ${differ(nearest, wanted).slice(0, 5).join(', ')}`,
      );
    } else if (mode !== 'subset') findings.push(`the reference's ${label(wanted)} is missing`);
  }
  if (mode !== 'superset') for (const made of extra) findings.push(`${label(made)} is extra`);
  return { findings, hasExtra, fraction };
}
