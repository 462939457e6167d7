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
  /** Returns the part of the match that is valid, or undefined for a false positive. */
  confirm?(match: string): string | undefined;
  /** A word that must appear nearby. Bare numbers need one, because they look like any order number. */
  readonly near?: RegExp;
}

const NEAR_CHARACTERS = 40;
/** A quick prefilter. Every kind but an e-mail address has eight digits close together, or the start of an IBAN. */
const LONG_NUMBER = /\d(?:(?:[-. ()]{0,2}\d){7}|\d(?<=[A-Z]{2}\d\d))/;

/** Typeset numbers are grouped by thin or non-breaking spaces and hyphens. Each maps to its ASCII form. */
const TYPOGRAPHIC_SEPARATORS = [
  ['\u00a0', ' '],
  ['\u2009', ' '],
  ['\u202f', ' '],
  ['\u2011', '-'],
] as const;

const DETECTORS: readonly Detector[] = [
  {
    entity: 'email',
    pattern: /(?<![\w\p{sc=Latin}.%+-])[\w\p{sc=Latin}.%+-]{1,64}@(?:[\p{sc=Latin}\d-]{1,63}\.){1,8}[A-Za-z]{2,24}\b/gu,
    // `logo@2x.png` is a file.
    confirm: (match) => (/@\d+x\.\w+$/.test(match) ? undefined : match),
  },
  { entity: 'ssn', pattern: /(?<!\w|\d-)\d{3}-\d{2}-\d{4}(?!\w|-\d)/g },
  {
    entity: 'iban',
    pattern: /\b[A-Z]{2}\d{2}(?: ?[A-Z\d]){11,30}\b/g,
    confirm: (match) => longestValidPrefix(match, 15, isIban),
  },
  {
    entity: 'card',
    pattern: /(?<!\w|\d[.-])[2-6]\d{3}(?:[ -]?\d){9,15}(?!\w)/g,
    confirm: (match) => longestValidPrefix(match, 13, passesLuhn),
  },
  {
    entity: 'phone',
    pattern:
      /(?<![\w+]|\d[.-])(?:(?:\+?1[-. ]?)?(?:\(\d{3}\)[-. ]?|\d{3}[-. ])\d{3}[-. ]\d{4}|\+[1-9](?:[-. ()]{0,2}\d){9,14})(?!\d|[.-]\d)/g,
  },
  {
    entity: 'bank_account',
    pattern: /(?<!\w|\d\.)\d{8,17}(?!\w|\.\d)/g,
    near: /\b(bank|account|acct|routing|checking|savings)\b/i,
  },
  { entity: 'passport', pattern: /\b[A-Z]\d{8}\b/g, near: /passport/i },
];

/** Finds personal data in text, in order of appearance. A number that has a checksum must pass it. */
export function findPersonalData(written: string): PersonalDataMatch[] {
  const text = TYPOGRAPHIC_SEPARATORS.reduce(
    (plain, [mark, usual]) => (plain.includes(mark) ? plain.replaceAll(mark, usual) : plain),
    written,
  );
  const hasAt = text.includes('@');
  const hasLongNumber = LONG_NUMBER.test(text) && /\d{2}/.test(text);
  const matches: PersonalDataMatch[] = [];
  for (const { entity, pattern, confirm, near } of DETECTORS) {
    if (!(entity === 'email' ? hasAt : hasLongNumber)) continue;
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const start = match.index;
      const found = confirm ? confirm(match[0]) : match[0];
      // A rejected match may have swallowed the start of a real one.
      pattern.lastIndex = start + (found?.length ?? 1);
      if (!found) continue;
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

/** Drops trailing groups until the number is valid, because a match can run on, as from a card into its expiry date. */
function longestValidPrefix(
  match: string,
  shortest: number,
  isValid: (compact: string) => boolean,
): string | undefined {
  for (
    let end = match.length;
    end >= shortest;
    end = Math.max(match.lastIndexOf(' ', end - 1), match.lastIndexOf('-', end - 1))
  ) {
    const compact = match.slice(0, end).replace(/[ -]/g, '');
    if (compact.length >= shortest && isValid(compact)) return match.slice(0, end);
  }
  return undefined;
}

function passesLuhn(digits: string): boolean {
  let sum = 0;
  for (let place = 0; place < digits.length; place++) {
    const weighted = Number(digits[digits.length - 1 - place]) * (1 + (place % 2));
    sum += weighted > 9 ? weighted - 9 : weighted;
  }
  return sum % 10 === 0;
}

function isIban(compact: string): boolean {
  let remainder = 0;
  for (const character of compact.slice(4) + compact.slice(0, 4)) {
    const value = Number.parseInt(character, 36);
    remainder = (remainder * (value > 9 ? 100 : 10) + value) % 97;
  }
  return remainder === 1;
}
