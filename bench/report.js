export const whole = (number) => (Number.isFinite(number) ? Math.round(number).toLocaleString('en') : 'unknown');
export const percentile = (numbers, share) => numbers.toSorted((a, b) => a - b)[Math.ceil(share * numbers.length) - 1];
export const median = (numbers) => percentile(numbers, 0.5);

/** Prints a figure beside its target: a minimum if `aim` is above `must`, else a maximum. A miss fails the run. */
export function report({ endpoint }, label, value, { unit, must, aim }, detail = '') {
  const reaches = (bar) => (aim > must ? value >= bar : value <= bar);
  const shown = Number.isFinite(value)
    ? `${value < 10 ? value.toPrecision(value < 1 ? 2 : 3) : whole(value)} ${unit}`
    : 'not measured';
  let verdict = '';
  // The targets apply only to evalcol, not to another server.
  if (!endpoint && Number.isFinite(value)) {
    verdict = `must ${must}, aim ${aim}: ${reaches(aim) ? 'aim met' : reaches(must) ? 'bar met' : 'MISSED'}`;
    if (!reaches(must)) process.exitCode = 1;
  }
  console.log(`${label.padEnd(58)}${shown.padStart(12)}   ${verdict}`.trimEnd() + (detail && `\n    ${detail}`));
}
