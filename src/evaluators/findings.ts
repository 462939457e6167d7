import { abridged } from '../lib/lists.js';
import type { Verdict } from './verdict.js';

const MOST_LISTED = 5;

export function failWith(findings: readonly string[]): Verdict {
  return { value: false, comment: listFindings(findings) };
}

/** What was found, up to a length that a person will read. */
export function listFindings(findings: readonly string[]): string {
  return abridged(findings, MOST_LISTED).join('; ');
}

/** Longer than anything that a `redact` finds in one piece, short of a private key's body. */
const MASK_MARGIN = 2000;
let maskInForce: ((text: string) => string) | undefined;

/** While `work` runs, text is masked before `excerpt` cuts it. A later `redact` would not know half a secret. */
export function maskingExcerpts<Result>(mask: (text: string) => string, work: () => Result): Result {
  maskInForce = mask;
  try {
    return work();
  } finally {
    maskInForce = undefined;
  }
}

/** Text from a trace, fit for a comment: one line, of bounded length. */
export function excerpt(text: string, length = 80): string {
  const start = text.slice(0, length + MASK_MARGIN).trim();
  const isCut = start.length > length || start.includes('\n');
  const [line = ''] = (isCut && maskInForce ? maskInForce(start) : start).split('\n');
  const characters = [...line];
  if (characters.length <= length) return line;
  // Where no mask is in force, half an address or a card number must not be left either.
  const kept = characters.slice(0, length).join('');
  return `${kept.replace(/\w+:\/\/\S*$|[\w.%+@-]*$/, '').replace(/[\d(+][\dA-Z() .-]*$/, '')}…`;
}
