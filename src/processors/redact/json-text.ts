import { endOfString } from '../../lib/exact-json.js';

/** Returns the replacement for a string, key or number, or the same text. `under` lists the keys above a value. */
type Rewrite = (text: string, under: readonly string[]) => string;

/** Rewrites each string and number of valid JSON text. Whatever is unchanged, even a long number, stays as written. */
export function rewriteJson(json: string, rewrite: Rewrite): string {
  const token = /["{}[\]]|-?\d[\d.eE+-]*/g;
  const colon = /\s*:/y;
  const keys: string[] = [];
  let result = '';
  let copied = 0;
  for (let match = token.exec(json); match; match = token.exec(json)) {
    const [found] = match;
    if ('{['.includes(found)) keys.push('');
    else if ('}]'.includes(found)) keys.pop();
    else {
      if (found === '"') token.lastIndex = endOfString(json, match.index);
      const written = json.slice(match.index, token.lastIndex);
      const text: string = found === '"' ? JSON.parse(written) : written;
      colon.lastIndex = token.lastIndex;
      const isKey = colon.test(json);
      if (isKey) keys[keys.length - 1] = text;
      const rewritten = rewrite(text, isKey ? [] : keys);
      if (rewritten === text) continue;
      result += json.slice(copied, match.index) + JSON.stringify(rewritten);
      copied = token.lastIndex;
    }
  }
  return result + json.slice(copied);
}
