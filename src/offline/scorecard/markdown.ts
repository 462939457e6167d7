import { excerpt, UNKNOWN } from '../format.js';
import { markdownList, markdownPage, markdownTable, markdownText } from '../markup.js';
import { failuresFirst, labelOf, type Scorecard, type Section } from './scorecard.js';
import {
  factLines,
  headline,
  locationOf,
  metadataNotes,
  notesOf,
  overview,
  percentiles,
  reasonOf,
  restOfFailures,
  VERDICTS,
} from './wording.js';

const MAX_CELL_CHARS = 300;

export function toMarkdown(scorecard: Scorecard): string {
  const sections = failuresFirst(scorecard.evaluators).flatMap(blocksOf);
  return markdownPage([
    `# ${markdownText(scorecard.title)}`,
    metadataNotes(scorecard)
      .map(([key, value]) => markdownText(`${key}: ${value}`))
      .join(' · '),
    ...summaryBlocks(scorecard),
    ...sections,
  ]);
}

/** A CI step summary may be public, so it quotes no row and no score's comment. */
export function toStepSummary(scorecard: Scorecard): string {
  return markdownPage([`## ${markdownText(scorecard.title)}`, ...summaryBlocks(scorecard)]);
}

function summaryBlocks(scorecard: Scorecard): (string | false)[] {
  const percentileTable = percentiles(scorecard);
  const warnings = scorecard.warnings.map((warning) => `Warning: ${warning}`);
  return [
    `**${headline(scorecard)}**`,
    markdownList(scorecard.gate.reasons),
    markdownTable(overview(scorecard)),
    percentileTable !== undefined && markdownTable(percentileTable),
    markdownList([...factLines(scorecard), ...warnings]),
  ];
}

function blocksOf(section: Section): (string | false)[] {
  const { failures, verdict, verdict_reason } = section;
  const cell = (text: string | null) => (text === null ? UNKNOWN : excerpt(text, MAX_CELL_CHARS));
  const rows = failures.map((each) => [locationOf(each), reasonOf(each), each.input, each.output].map(cell));
  return [
    `## ${markdownText(labelOf(section))}`,
    `**${VERDICTS[verdict]}**: ${markdownText(verdict_reason)}`,
    rows.length > 0 && markdownTable([['failed row', 'reason', 'input', 'output'], ...rows]),
    restOfFailures(section, rows.length) ?? false,
    markdownList(notesOf(section).map(([label, text]) => `${label}: ${text}`)),
  ];
}
