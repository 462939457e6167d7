/** The text of one JSON value, or a syntax error. `item` is the value's number if it is in a list. */
type JsonSegment = { readonly line: number } & (
  | { readonly text: string; readonly item: number | undefined }
  | { readonly stray: string }
  | { readonly isUnclosed: true }
);

/**
 * Splits JSON text into the items of its outermost list, or into consecutive values as `jq` prints them, so that a
 * document need not fit in memory. This only counts brackets: `JSON.parse` validates each segment later.
 */
export function* splitValues(chunks: Iterable<string>): Iterable<JsonSegment> {
  let line = 1;
  let list: { readonly line: number; items: number } | undefined;
  let value = { line, text: '' };
  let depth = 0;
  let inString = false;
  let isEscaped = false;
  for (const chunk of chunks) {
    let from = 0;
    for (let at = 0; at < chunk.length; at++) {
      const character = chunk[at] as string;
      if (character === '\n') line++;
      if (inString) {
        inString = isEscaped || character !== '"';
        isEscaped = !isEscaped && character === '\\';
      } else if (depth > 0) {
        if (character === '"') inString = true;
        else if (character === '{' || character === '[') depth++;
        else if ((character === '}' || character === ']') && --depth === 0)
          yield { line: value.line, text: value.text + chunk.slice(from, at + 1), item: list && ++list.items };
      } else if (character === '[' && !list) list = { line, items: 0 };
      else if (character === ']' && list) list = undefined;
      else if (character === '{' || character === '[') {
        value = { line, text: '' };
        from = at;
        depth = 1;
      } else if (!/[\s,]/.test(character)) return yield { line, stray: chunk.slice(at, at + 3) };
    }
    if (depth > 0) value.text += chunk.slice(from);
  }
  const open = depth > 0 ? value : list;
  if (open) yield { line: open.line, isUnclosed: true };
}
