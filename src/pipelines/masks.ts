import type { AnyProcessor } from '../component/processor.js';
import { memoize } from '../lib/memo.js';
import type { Run } from '../model/run.js';

/** Every `redact` of a config at once, for what is shown outside any one pipeline. */
export interface Masks {
  run(run: Run): Run;
  text(text: string): string;
  /** For short text that comes again and again, which then shares one string. */
  label(text: string): string;
}

export function masksOf(processors: Iterable<AnyProcessor>): Masks {
  const all = [...processors].flatMap((each) => (each.stage === 'process' && each.mask ? each : []));
  const text = (given: string) => all.reduce((masked, { mask }) => mask?.(masked) ?? masked, given);
  return {
    run: (run) => all.reduce((masked, { maskRun }) => maskRun?.(masked) ?? masked, run),
    text,
    label: memoize(text),
  };
}
