// A number can run on, as from a card into its expiry date, so its checksum is tried at the end of each group. Text can
// hold a near miss every few characters, so each candidate is read once and nothing is allocated.

const CARD_DIGITS = { min: 13, max: 19 };
const IBAN_LENGTH = { min: 15, max: 34 };
const SPACE = 0x20;
const HYPHEN = 0x2d;
const ZERO = 0x30;
const LETTER_A = 0x41;

const codeAt = (text: string, at: number) => (at < text.length ? text.charCodeAt(at) : 0);
const isDigit = (code: number) => code >= ZERO && code <= 0x39;
const isCapital = (code: number) => code >= LETTER_A && code <= 0x5a;
const isWordCharacter = (code: number) => isDigit(code) || isCapital(code & ~0x20) || code === 0x5f;

/** Returns the length of the longest number at `start` that passes the Luhn check, or 0. It must start with a digit. */
export function cardLength(text: string, start: number): number {
  let end = start;
  // Every second digit from the right is doubled. `shifted` is the sum so far as it will count after one more digit.
  let sum = 0;
  let shifted = 0;
  let code = codeAt(text, start);
  for (let at = start, digits = 1; isDigit(code) && digits <= CARD_DIGITS.max; digits++) {
    const digit = code - ZERO;
    const next = shifted + digit;
    shifted = sum + (digit > 4 ? 2 * digit - 9 : 2 * digit);
    sum = next;
    code = codeAt(text, ++at);
    if (isWordCharacter(code)) continue;
    if (digits >= CARD_DIGITS.min && sum % 10 === 0) end = at;
    if (code === SPACE || code === HYPHEN) code = codeAt(text, ++at);
  }
  return end - start;
}

/**
 * Returns the length of the longest IBAN at `start`, or 0. It must start with two capitals and two digits. With those
 * moved to its end, an IBAN leaves 1 modulo 97.
 */
export function ibanLength(text: string, start: number): number {
  let head = 0;
  for (let at = start; at < start + 4; at++) head = withCharacter(head, text.charCodeAt(at));
  let end = start;
  let length = 4;
  let remainder = 0;
  let isAfterSpace = false;
  for (let at = start + 4; length <= IBAN_LENGTH.max; at++) {
    const code = codeAt(text, at);
    if (isDigit(code) || isCapital(code)) {
      // Dividing is the slow part, so it waits until another character could overflow 31 bits.
      remainder = withCharacter(remainder < 1e7 ? remainder : remainder % 97, code);
      length++;
      isAfterSpace = false;
      continue;
    }
    if (isAfterSpace || isWordCharacter(code)) break;
    // The head makes six decimal digits.
    if (length >= IBAN_LENGTH.min && ((remainder % 97) * 1_000_000 + head) % 97 === 1) end = at;
    if (code !== SPACE) break;
    isAfterSpace = true;
  }
  return end - start;
}

/** Appends a digit, or the two digits of a letter, where A is 10. */
const withCharacter = (number: number, code: number) =>
  code < LETTER_A ? number * 10 + code - ZERO : number * 100 + code - LETTER_A + 10;
