import { withEditedUnits } from '../../lib/code-units.js';

const ESCAPE = /%40|\\(?:[nrt]|u[\da-f]{4})/gi;
const [SPACE = 0, DOT = 0, AT = 0, ZERO, FOUR, PERCENT, BACKSLASH] = Buffer.from(' .@04%\\');

/** Undoes the escapes that hide a separator or an "@" in URLs, truncated JSON and Python reprs. Offsets are kept. */
export function unescaped(text: string): string {
  ESCAPE.lastIndex = 0;
  if (!ESCAPE.test(text)) return text;
  return withEditedUnits(text, (units) => {
    do {
      const last = ESCAPE.lastIndex - 1;
      const isAt = units[last] === ZERO && units[last - 1] === FOUR;
      let at = last;
      // Only the first character of an escape is a backslash or a percent sign.
      while (units[at] !== BACKSLASH && units[at] !== PERCENT) units[at--] = isAt ? DOT : SPACE;
      units[at] = isAt ? DOT : SPACE;
      if (isAt) units[last] = AT;
    } while (ESCAPE.test(text));
  });
}
