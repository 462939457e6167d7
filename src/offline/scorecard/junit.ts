import { markup } from '../markup.js';
import { failsGate, labelOf, type Scorecard, type Section } from './scorecard.js';
import { factLines, locationOf, notesOf, reasonOf, restOfFailures } from './wording.js';

const ELEMENTS = { passed: undefined, failed: 'failure', inconclusive: 'error', not_gated: 'skipped' } as const;

interface TestCase {
  readonly name: string;
  readonly element: (typeof ELEMENTS)[keyof typeof ELEMENTS];
  readonly message: string;
  readonly lines: readonly string[];
}

/** Makes one test case for each threshold, not for each row, so that the report fails exactly when the gate does. */
export function toJUnit(scorecard: Scorecard): string {
  const { title, generated_at, evaluators, gate } = scorecard;
  const cases = evaluators.map(caseOf);
  if (!gate.passed && !evaluators.some(failsGate))
    cases.push({ name: 'gate', element: 'error', message: gate.reasons.join('; '), lines: [] });
  const having = (element: TestCase['element']) => cases.filter((each) => each.element === element).length;
  const totals = markup`tests="${cases.length}" failures="${having('failure')}" errors="${having('error')}"`;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="evalcol" ${totals}>
  <testsuite name="${title}" ${totals} skipped="${having('skipped')}" timestamp="${generated_at.slice(0, 19)}">
${cases.map(testcase)}    <system-out>${factLines(scorecard).join('\n')}</system-out>
  </testsuite>
</testsuites>
`.source;
}

function caseOf(section: Section): TestCase {
  const { failures, verdict, verdict_reason } = section;
  const lines = [
    verdict_reason,
    ...failures.map((each) => `${locationOf(each)}: ${reasonOf(each)}`),
    restOfFailures(section, failures.length) ?? [],
    ...notesOf(section).map(([label, text]) => `${label}: ${text}`),
  ];
  return { name: labelOf(section), element: ELEMENTS[verdict], message: verdict_reason, lines: lines.flat() };
}

function testcase({ name, element, message, lines }: TestCase) {
  const text = lines.join('\n');
  const body = element
    ? markup`<${element} message="${message}">${text}</${element}>`
    : markup`<system-out>${text}</system-out>`;
  return markup`    <testcase classname="evalcol" name="${name}">${body}</testcase>\n`;
}
