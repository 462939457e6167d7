// Every pattern starts at a boundary and has no nested repeats, so matching takes linear time.
// `x{16}x*` is written out because V8 overflows its stack on a long run of `x{16,}`.
const KNOWN_FORMATS = new RegExp(
  `(?<![\\w-])(?:${[
    '(?:sk|pk-lf|xai|pplx|nvapi|tvly|glpat)-[\\w-]{16}[\\w-]*',
    '(?:[sr]k_(?:live|test)|lsv2|ls_|gh[pousr]|github_pat|hf|gsk|r8|npm|whsec|pcsk)_\\w{16}\\w*',
    'xox[abeprs]-[\\w-]{10}[\\w-]*',
    '(?:AKIA|ASIA)[A-Z\\d]{16}',
    'AIza[\\w-]{30}[\\w-]*',
    'ya29\\.[\\w.-]{20}[\\w.-]*',
    'eyJ[\\w-]{8,2000}\\.[\\w-]{8}[\\w-]*\\.[\\w-]*',
  ].join('|')})|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----[^]*?(?:-----END [A-Z ]{0,30}PRIVATE KEY-----|$)`,
  'g',
);

const NAME =
  '(?:api[_ -]?key|secret(?:[_ -]?(?:access[_ -]?)?key)?|passw(?:or)?d|(?:access|auth|api|refresh|session|bearer)[_ -]?token|authorization)';
const SCHEME = '(?:(?:Bearer|Basic|Token|ApiKey) )?';
const QUOTE = `\\\\{0,3}["']`;
/** Secrets of no known format, recognized by the label before them. Each match ends with its secret, as a group. */
const LABELLED = [
  `${NAME}(?:${QUOTE})? {0,2}[:=] {0,2}${QUOTE}${SCHEME}([^"'\\\\\\n]{1,500})`,
  `${NAME}=([^\\s"'&,;\\\\]{1,500})`,
  // In prose, ordinary words also follow a colon, so this pattern requires a digit or a symbol in the secret.
  `${NAME}(?:${QUOTE})? {0,2}[:=] {0,2}${SCHEME}(?=[a-z]{0,100}[\\d@#$%^&*_+=])([^\\s"',;}\\\\]{6,500})`,
  '\\b(?:Bearer|Basic) (?=[\\w.~+/-]{0,64}[\\d=])([\\w.~+/=-]{16,4000})',
  '://[^\\s/:@]{0,64}:([^\\s/@]{1,200})(?=@)',
].map((source) => new RegExp(source, 'gi'));
const HAS_LABEL = new RegExp(`${NAME}|Bearer |Basic |://`, 'i');
const NOT_A_SECRET = /^(true|false|null|none|\[\w+\])$/i;
const SECRET_FIELD = new RegExp(`${NAME}$`, 'i');

/** Calls `onFound` with the range of each secret in the text. Ranges may overlap. */
export function findApiKeys(text: string, onFound: (start: number, end: number) => void): void {
  KNOWN_FORMATS.lastIndex = 0;
  for (let match = KNOWN_FORMATS.exec(text); match; match = KNOWN_FORMATS.exec(text))
    onFound(match.index, KNOWN_FORMATS.lastIndex);
  if (!HAS_LABEL.test(text)) return;
  for (const pattern of LABELLED) {
    pattern.lastIndex = 0;
    for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
      const secret = match[1] ?? '';
      if (!NOT_A_SECRET.test(secret)) onFound(pattern.lastIndex - secret.length, pattern.lastIndex);
    }
  }
}

/** Whether a field's name says that all of its value is a secret. */
export function isSecretField(name: string): boolean {
  return SECRET_FIELD.test(name.slice(-40));
}
