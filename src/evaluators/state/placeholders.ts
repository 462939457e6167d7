import { z } from 'zod';
import { QUOTED_OR_COMMENT } from '../../databases/database.js';
import { httpUrl } from '../../http/settings.js';
import { Secret } from '../../lib/secret.js';
import type { Row } from '../../model/row.js';
import { checkExpression } from '../../state-diff/from-row.js';
import { Inconclusive } from '../../state-diff/inconclusive.js';
import { valueFrom } from './verdicts.js';

/** Splits text at its `{{ CEL }}` placeholders. `expressions[i]` goes between `parts[i]` and `parts[i + 1]`. */
function split(text: string, context: z.RefinementCtx) {
  const pieces = text.split(/\{\{(.+?)\}\}/s);
  const expressions = pieces.filter((_, at) => at % 2 === 1).map((each) => each.trim());
  for (const source of expressions) checkExpression(source, context, `in {{ ${source} }}: `);
  return { parts: pieces.filter((_, at) => at % 2 === 0), expressions };
}

export const queryTemplate = z
  .string()
  .min(1)
  .meta({ title: 'SQL' })
  .transform((text, context) => {
    const template = split(text, context);
    const code = template.parts.join('\0').replace(QUOTED_OR_COMMENT, ' ');
    const refuse = (message: string) => context.addIssue({ code: 'custom', message });
    if (code.split('\0').length < template.parts.length)
      refuse('a {{ value }} is bound as a parameter, so it cannot stand in quotes or a comment');
    else if (!/^[\s(]*(select|with|values|table)\b/i.test(code) || /;\s*\S/.test(code)) refuse('expected one SELECT');
    else if (/\$\d|=\s*\?/.test(code)) refuse('write a value from the row in its place, such as {{ user_id }}');
    return template;
  });

/** The fixed parts of a URL may contain a token, so they are kept as secrets. */
export const urlTemplate = z
  .string()
  .trim()
  .meta({ title: 'URL' })
  .transform((text, context) => {
    const { parts, expressions } = split(text, context);
    const isHostFixed = expressions.length === 0 || /^\w+:\/\/[^/\\?#]+[/?]/.test(parts[0] ?? '');
    const message = isHostFixed
      ? httpUrl.safeParse(parts.join('x')).error?.issues[0]?.message
      : 'a {{ value }} may stand in the path or the query, but never in the host';
    if (message) context.addIssue({ code: 'custom', message });
    return { parts: parts.map((part) => new Secret(part)), expressions };
  });

export function parametersFrom(row: Row, expressions: readonly string[]): unknown[] {
  return expressions.map((source) => {
    const value = valueFrom(row, source);
    if (value == null) throw new Inconclusive(`the row lacks a value for {{ ${source} }}`);
    return value;
  });
}

export function urlFrom(row: Row, { parts, expressions }: z.output<typeof urlTemplate>): URL {
  const segments = parametersFrom(row, expressions).map((value, at) => {
    if (typeof value === 'object' || /^\.{0,2}$/.test(String(value)))
      throw new Error(`{{ ${expressions[at]} }} must give a number or text, and not "", "." or ".."`);
    return encodeURIComponent(String(value));
  });
  return new URL(parts.map((part, at) => part.reveal() + (segments[at] ?? '')).join(''));
}
