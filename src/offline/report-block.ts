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

export function blocksToMarkdown(title: string, passages: readonly ReportBlock[]): string {
  return markdownPage([
    `## ${markdownText(title)}`,
    ...passages.flatMap(({ heading, table, lines = [] }) => [
      heading !== undefined && `**${markdownText(heading)}**`,
      table !== undefined && markdownTable(table),
      markdownList(lines),
    ]),
  ]);
}
