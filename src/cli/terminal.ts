import { appendFile } from 'node:fs/promises';
import { printable } from '../exporters/console.js';
import { messageOf } from '../lib/errors.js';
import { type Passage, passagesToMarkdown } from '../offline/passage.js';
import { warn } from './offline-setup.js';
import { formatTable } from './table.js';

/** What is under a heading is indented. */
export function printPassages(passages: readonly Passage[]): void {
  const texts = passages.map(({ heading, table = [], lines = [] }) => {
    const body = [...formatTable(table.map((cells) => cells.map(printable))), ...lines];
    return (heading === undefined ? body : [heading, ...body.map((line) => `  ${line}`)]).map(inert).join('\n');
  });
  console.log(texts.filter(Boolean).join('\n\n'));
}

/** A CI runner takes a line that starts with `::`, or that holds `##[`, as a command. */
function inert(line: string): string {
  return printable(line)
    .replace(/^(\s*:):/, '$1 :')
    .replace(/##(?=(vso)?\[)/g, '## ');
}

/** The results stand even if this cannot be written. */
export async function addStepSummary(markdown: string): Promise<void> {
  const file = process.env.GITHUB_STEP_SUMMARY;
  if (file)
    await appendFile(file, `\n${markdown}`).catch((error) =>
      warn(`Cannot write GITHUB_STEP_SUMMARY: ${messageOf(error)}`),
    );
}

/** Prints the passages, or with `--json` the document, and adds those that quote no row to GitHub's step summary. */
export async function publish(title: string, passages: readonly Passage[], json: object | undefined): Promise<void> {
  await addStepSummary(
    passagesToMarkdown(
      title,
      passages.filter(({ isPrivate }) => !isPrivate),
    ),
  );
  if (json) console.log(JSON.stringify(json));
  else printPassages(passages);
}
