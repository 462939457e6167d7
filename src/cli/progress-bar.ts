import { Presets, SingleBar } from 'cli-progress';
import type { StartTask } from '../offline/progress.js';

/** On a terminal, any task that outlasts the delay gets a bar. Elsewhere, only tasks this large report progress. */
const MIN_LOGGED_SIZE = { bytes: 2 ** 25, rows: 100_000 };
const DELAY_MS = 500;
const LOG_INTERVAL_MS = 5000;

/** Shows progress on stderr. With `always`, even short tasks are shown. */
export function progressBars(always: boolean): StartTask {
  const { isTTY } = process.stderr;
  return (label, total, unit) => {
    const show = (amount: number) => (unit === 'bytes' ? (amount / 1e6).toFixed(1) : amount.toLocaleString('en'));
    const bar = new SingleBar(
      {
        format: `${label} {bar} {percentage}%  {value} of {total} ${unit === 'bytes' ? 'MB' : unit}`,
        formatValue: (value, _, type) => (type === 'value' || type === 'total' ? show(value) : String(value)),
        stream: process.stderr,
        barsize: 30,
        clearOnComplete: isTTY,
        // Line wrapping stays on, so that a killed process leaves no terminal setting to restore.
        linewrap: true,
        noTTYOutput: true,
        notTTYSchedule: LOG_INTERVAL_MS,
      },
      isTTY ? Presets.shades_classic : Presets.legacy,
    );
    const isWanted = always || isTTY || total >= MIN_LOGGED_SIZE[unit];
    const shownFrom = always ? 0 : Date.now() + DELAY_MS;
    let done = 0;
    let isShown = false;
    return {
      advance(amount) {
        done += amount;
        if (isShown) bar.update(done);
        else if (isWanted && Date.now() >= shownFrom) {
          isShown = true;
          bar.start(total, done);
        }
      },
      end: () => bar.stop(),
    };
  };
}
