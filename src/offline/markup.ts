import { printable } from '../exporters/console.js';

// Escaping for reports, so that text from users is never interpreted as HTML, XML or Markdown.

/** HTML or XML that is already escaped. */
export class Markup {
  constructor(readonly source: string) {}
}

type MarkupValue = Markup | string | number | false | null | undefined | readonly MarkupValue[];

/** Characters that XML forbids, and those that reorder the text around them. Tabs and line ends are allowed. */
const UNSHOWABLE = /(?![\t\n\r])[\p{Cc}\p{Surrogate}\p{Bidi_Control}\ufffe\uffff]/gu;
const ENTITIES: Readonly<Record<string, string>> = { '&': '&amp;', '<': '&lt;', '>': '&gt;', '"': '&quot;' };

function sourceOf(content: MarkupValue): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join('');
  if (content === false || content == null) return '';
  return String(content)
    .replace(UNSHOWABLE, '\ufffd')
    .replace(/[&<>"]/g, (character) => ENTITIES[character] as string);
}

/** A template tag that escapes every value except a `Markup`. Attribute values must be in double quotes. */
export function markup(literals: TemplateStringsArray, ...contents: readonly MarkupValue[]): Markup {
  return new Markup(literals.map((literal, index) => literal + sourceOf(contents[index])).join(''));
}

/** Escapes text as one line of GitHub Markdown, in which it can form no tag, link, image, mention, formula or cell. */
export function markdownText(text: string): string {
  return printable(text)
    .replace(/[\u2028\u2029]/g, ' ')
    .trim()
    .replace(
      /[\\`*[\]|~$#]|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|:(?=\/\/)|(?<=www)\.|^[-+]|[.)](?= )(?<=^\d+.)/giu,
      '\\$&',
    )
    .replace(/[&<>]/g, (character) => ENTITIES[character] as string)
    .replace(/(?<![\p{L}\p{N}])@/gu, '@&#8203;');
}

/** The first row is the header. */
export function markdownTable([header = [], ...rows]: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]) => `| ${cells.join(' | ')} |`;
  const escaped = (cells: readonly string[]) => line(cells.map(markdownText));
  return [escaped(header), line(header.map(() => '---')), ...rows.map(escaped)].join('\n');
}

export function markdownList(items: readonly string[]): string {
  return items.map((item) => `- ${markdownText(item)}`).join('\n');
}

/** Joins the blocks that are not empty. */
export function markdownPage(blocks: readonly (string | false)[]): string {
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
