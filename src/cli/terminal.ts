import { appendFile } from 'node:fs/promises';
import { printable } from '../exporters/console.js';
import { messageOf } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import { blocksToMarkdown, type ReportBlock } from '../offline/report-block.js';
import { warn } from './offline-setup.js';
import { formatTable } from './table.js';

/** Prints blocks, indenting what is under each heading. */
export function printBlocks(blocks: readonly ReportBlock[]): void {
  const texts = blocks.map(({ heading, table = [], lines = [] }) => {
    const body = [...formatTable(table.map((cells) => cells.map(printable))), ...lines];
    return (heading === undefined ? body : [heading, ...body.map((line) => `  ${line}`)]).map(escapeForCi).join('\n');
  });
  console.log(texts.filter(Boolean).join('\n\n'));
}

/** Escapes what a CI runner would take as a command: a line that starts with `::`, or that holds `##[`. */
function escapeForCi(line: string): string {
  return printable(line)
    .replace(/^(\s*:):/, '$1 :')
    .replace(/##(?=(vso)?\[)/g, '## ');
}

/** A failed write is only a warning, because the results are still valid. */
export async function addStepSummary(markdown: string): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  if (file)
    await appendFile(file, `\n${markdown}`).catch((error) =>
      warn(`Cannot write GITHUB_STEP_SUMMARY: ${messageOf(error)}`),
    );
}

/** Prints the blocks, or `json` if given. Blocks that quote no row are also added to GitHub's step summary. */
export async function printSummary(
  title: string,
  blocks: readonly ReportBlock[],
  json: object | undefined,
): Promise<void> {
  const shareable = blocks.filter(({ isPrivate }) => !isPrivate);
  await addStepSummary(blocksToMarkdown(title, shareable));
  if (json) console.log(stringifyJson(json));
  else printBlocks(blocks);
}
