import { count } from './format.js';
import { markdownList, markdownPage, markdownTable, markdownText } from './markup.js';

export type Table = readonly (readonly string[])[];

/** One block of a report, in plain text, for a terminal or for Markdown. A table's first row is its header. */
export interface ReportBlock {
  readonly heading?: string;
  readonly table?: Table | undefined;
  readonly lines?: readonly string[];
  /** True when the block quotes comments on rows. A CI step summary may be public, so it leaves such blocks out. */
  readonly isPrivate?: boolean;
}

/** Returns a private block that lists `lines` and counts the rest of `total`, or no block if there is nothing to list. */
export function privateList(heading: string, lines: readonly string[], total = lines.length): ReportBlock[] {
  const rest = total > lines.length ? [`and ${count(total - lines.length)} more (--show)`] : [];
  return total === 0 ? [] : [{ heading, lines: [...lines, ...rest], isPrivate: true }];
}

export function blocksToMarkdown(title: string, blocks: readonly ReportBlock[]): string {
  return markdownPage([
    `## ${markdownText(title)}`,
    ...blocks.flatMap(({ heading, table, lines = [] }) => [
      heading !== undefined && `**${markdownText(heading)}**`,
      table !== undefined && markdownTable(table),
      markdownList(lines),
    ]),
  ]);
}
