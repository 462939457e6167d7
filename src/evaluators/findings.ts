import { abridged } from '../lib/lists.js';
import type { Verdict } from './verdict.js';

const MAX_FINDINGS_LISTED = 5;

export function failWith(findings: readonly string[]): Verdict {
  return { value: false, comment: listFindings(findings) };
}

/** Any finding fails the row. With none, the row passes, unless `gap` gives a reason that it may be incomplete. */
export function verdictFrom(findings: readonly string[], gap?: string): Verdict {
  if (findings.length > 0) return failWith(findings);
  return gap ? { skipped: gap } : { value: true };
}

/** Joins the first few findings into a score's comment, and counts the rest. */
export function listFindings(findings: readonly string[]): string {
  return abridged(findings, MAX_FINDINGS_LISTED).join('; ');
}

/** Characters masked beyond the cut. Nothing that `redact` matches is longer, except the body of a private key. */
const MASK_MARGIN = 2000;
let activeMask: ((text: string) => string) | undefined;

/** Makes `excerpt` mask text before cutting it while `work` runs, because `redact` cannot detect half a secret. */
export function maskingExcerpts<Result>(mask: (text: string) => string, work: () => Result): Result {
  activeMask = mask;
  try {
    return work();
  } finally {
    activeMask = undefined;
  }
}

/** Shortens text from a trace to one line of at most `length` characters, for use in a score's comment. */
export function excerpt(text: string, length = 80): string {
  const start = text.slice(0, length + MASK_MARGIN).trim();
  const isCut = start.length > length || start.includes('\n');
  const [line = ''] = (isCut && activeMask ? activeMask(start) : start).split('\n');
  const characters = [...line];
  if (characters.length <= length) return line;
  // Even without a mask, the cut must not leave half of an address or of a card number.
  const kept = characters.slice(0, length).join('');
  return `${kept.replace(/\b\w+:\/\/\S*$|(?<![\w.%+@-])[\w.%+@-]*$/, '').replace(/[\d(+][\dA-Z() .-]*$/, '')}…`;
}
