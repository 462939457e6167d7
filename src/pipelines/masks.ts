import type { Masking, Processor } from '../component/processor.js';
import { memoize } from '../lib/memo.js';

/** The masking of several processors, applied one after another. */
export interface Masks extends Masking {
  /** The same as `text`, with a cache for short text that repeats, such as a service's name. */
  label(text: string): string;
}

export function masksOf(processors: Iterable<Processor>): Masks {
  const all = [...new Set(processors)].flatMap(({ masking }) => masking ?? []);
  const text = (given: string) => all.reduce((masked, each) => each.text(masked), given);
  return {
    text,
    label: memoize(text),
    span: (given) => all.reduce((masked, each) => each.span(masked), given),
    run: (given) => all.reduce((masked, each) => each.run(masked), given),
    results: (given) => all.reduce((masked, each) => each.results(masked), given),
  };
}
