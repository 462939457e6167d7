import { cardLength, ibanLength } from './checksums.js';
import { withEditedUnits } from './code-units.js';

export const ENTITIES = ['email', 'ssn', 'card', 'iban', 'bank_account', 'passport', 'phone'] as const;
export type Entity = (typeof ENTITIES)[number];

interface PersonalDataMatch {
  readonly entity: Entity;
  readonly start: number;
  readonly text: string;
}

interface Detector {
  readonly entity: Entity;
  /** Every repeat is bounded, so matching takes linear time on any text. */
  readonly pattern: RegExp;
  /** If set, `pattern` finds only the first `HEAD_LENGTH` characters. This returns the whole length, or 0 for a miss. */
  lengthAt?(text: string, start: number): number;
  /** Tells a match that is something else. */
  readonly except?: RegExp;
  /** A word that must appear nearby. Bare numbers need one, because they look like any order number. */
  readonly near?: RegExp;
  /** A quick prefilter, which every text with a match passes. */
  readonly needs?: RegExp;
}

const NEAR_CHARACTERS = 40;
const HEAD_LENGTH = 4;
/** A quick prefilter. Every kind but an e-mail address has eight digits close together, or the start of an IBAN. */
const LONG_NUMBER = /\d(?:(?:[-. ()]{0,2}\d){7}|\d(?<=[A-Z]{2}\d\d))/;

/** Typeset numbers are grouped by thin or non-breaking spaces and hyphens. */
const TYPOGRAPHIC_SEPARATOR = /[\u00a0\u2009\u202f\u2011]/;

function withPlainSeparators(text: string): string {
  if (!TYPOGRAPHIC_SEPARATOR.test(text)) return text;
  return withEditedUnits(text, (units) => {
    for (let at = 0; at < units.length; at++) {
      const unit = units[at];
      if (unit === 0xa0 || unit === 0x2009 || unit === 0x202f) units[at] = 0x20;
      else if (unit === 0x2011) units[at] = 0x2d;
    }
  });
}

const DETECTORS: readonly Detector[] = [
  {
    entity: 'email',
    pattern: /(?<![\w\p{sc=Latin}.%+-])[\w\p{sc=Latin}.%+-]{1,64}@(?:[\p{sc=Latin}\d-]{1,63}\.){1,8}[A-Za-z]{2,24}\b/gu,
    // `logo@2x.png` is a file.
    except: /@\d+x\.\w+$/,
  },
  { entity: 'ssn', pattern: /(?<!\w|\d-)\d{3}-\d{2}-\d{4}(?!\w|-\d)/g },
  { entity: 'iban', pattern: /\b[A-Z]{2}\d{2}/g, lengthAt: ibanLength },
  { entity: 'card', pattern: /(?<!\w|\d[.-])[2-6]\d{3}/g, lengthAt: cardLength },
  {
    entity: 'phone',
    pattern:
      /(?<![\w+]|\d[.-])(?:(?:\+?1[-. ]?)?(?:\(\d{3}\)[-. ]?|\d{3}[-. ])\d{3}[-. ]\d{4}|\+[1-9](?:[-. ()]{0,2}\d){9,14})(?!\d|[.-]\d)/g,
  },
  {
    entity: 'bank_account',
    pattern: /(?<!\w|\d\.)\d{8,17}(?!\w|\.\d)/g,
    near: /\b(bank|account|acct|routing|checking|savings)\b/i,
    needs: /bank|account|acct|routing|checking|savings/i,
  },
  { entity: 'passport', pattern: /\b[A-Z]\d{8}\b/g, near: /passport/i, needs: /passport/i },
];

/** Finds personal data in text, in order of appearance. A number that has a checksum must pass it. */
export function findPersonalData(written: string): PersonalDataMatch[] {
  const text = withPlainSeparators(written);
  const hasAt = text.includes('@');
  const hasLongNumber = LONG_NUMBER.test(text) && /\d{2}/.test(text);
  const matches: PersonalDataMatch[] = [];
  if (!hasAt && !hasLongNumber) return matches;
  for (const detector of DETECTORS) {
    const { entity, pattern, near, needs } = detector;
    if (!(entity === 'email' ? hasAt : hasLongNumber) || needs?.test(text) === false) continue;
    pattern.lastIndex = 0;
    for (let found = nextMatch(detector, text); found; found = nextMatch(detector, text)) {
      const start = pattern.lastIndex - found.length;
      const from = Math.max(0, start - NEAR_CHARACTERS);
      if (near && !near.test(text.slice(from, start + found.length + NEAR_CHARACTERS))) continue;
      matches.push({ entity, start, text: found });
    }
  }
  if (matches.length < 2) return matches;
  // Of two overlapping matches the earlier wins, then the earlier detector: a phone number before a bank account.
  let end = 0;
  return matches
    .sort((a, b) => a.start - b.start)
    .filter((match) => {
      if (match.start < end) return false;
      end = match.start + match.text.length;
      return true;
    });
}

/** Returns the next match from the pattern's `lastIndex` on, and moves that to the end of the match. */
function nextMatch({ pattern, lengthAt, except }: Detector, text: string): string | undefined {
  if (lengthAt) {
    while (pattern.test(text)) {
      const start = pattern.lastIndex - HEAD_LENGTH;
      const length = lengthAt(text, start);
      if (length === 0) continue;
      pattern.lastIndex = start + length;
      return text.slice(start, start + length);
    }
    return undefined;
  }
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (!except?.test(match[0])) return match[0];
    // A rejected match may have swallowed the start of a real one.
    pattern.lastIndex = match.index + 1;
  }
  return undefined;
}

/** A card is the only kind that a JSON number can hold, and never in its fraction. */
export function mayBePersonalNumber(literal: string): boolean {
  if (literal.length < 13) return false;
  const start = Number(literal.startsWith('-'));
  return cardLength(literal, start) > 0 || /[eE][-+]\d{13}/.test(literal);
}
