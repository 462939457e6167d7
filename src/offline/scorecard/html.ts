import { count, counted, figure, percent, range, UNKNOWN } from '../format.js';
import { Markup, markup } from '../markup.js';
import type { Table } from '../report-block.js';
import { STYLE } from './html-style.js';
import { failsGate, failuresFirst, labelOf, type QuotedScore, type Scorecard, type Section } from './scorecard.js';
import {
  type Fact,
  facts,
  headline,
  locationOf,
  metadataNotes,
  type Note,
  notesOf,
  percentiles,
  reasonOf,
  restOfFailures,
  summaryFacts,
  thresholdOf,
  VERDICTS,
} from './wording.js';

const FAILURES_IN_VIEW = 3;

/** Renders one self-contained page. Its Content-Security-Policy blocks scripts and requests even if escaping fails. */
export function toHtml(scorecard: Scorecard): string {
  const { title, generated_at, gate, warnings, evalcol_version } = scorecard;
  const sections = failuresFirst(scorecard.evaluators);
  const verdictClass = gate.passed ? 'passed' : sections[0]?.verdict === 'failed' ? 'failed' : 'inconclusive';
  const summaries = summaryFacts(scorecard);
  const list = (items: readonly string[]) =>
    items.length > 0 && markup`<ul>${items.map((each) => markup`<li>${each}</li>`)}</ul>`;
  return markup`<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${new Markup(STYLE)}</style>
</head>
<body>
<header>
<p class="quiet">Evaluation scorecard · <time datetime="${generated_at}">${generated_at.slice(0, 16).replace('T', ' ')} UTC</time></p>
<h1>${title}</h1>
</header>
<main>
<section class="banner ${verdictClass}"><h2>${headline(scorecard)}</h2>${list(gate.reasons)}</section>
${tiles(facts(scorecard))}
${summaries.length > 0 && markup`<h2>Summary scores</h2>${tiles(summaries)}`}
${sections.length > 0 && overview(sections)}
${percentileTable(percentiles(scorecard))}
${warnings.length > 0 && markup`<h2>Warnings</h2><section class="card">${list(warnings)}</section>`}
${sections.some(hasDetails) && markup`<h2>Details</h2>`}
${sections.map((section, index) => hasDetails(section) && details(section, index))}
</main>
<footer class="quiet">
<p>A pass rate counts only the rows that passed or failed: a skip or an error is neither. The interval (Wilson, 95%) shows
how far the rate could be from the true one, given how many rows there are.${
    sections.some(({ reliability }) => reliability) &&
    ' pass^k is the chance that k tries of one case all pass, and consistency is the share of repeated cases whose tries agree.'
  }</p>
${definitions([...metadataNotes(scorecard), ['made by', `evalcol ${evalcol_version}`]])}
</footer>
</body>
</html>
`.source;
}

function tiles(all: readonly Fact[]): Markup {
  const tile = ({ label, value, notes }: Fact) =>
    markup`<div class="card"><h3>${label}</h3><strong>${value}</strong>${notes.map((note) => markup`<p>${note}</p>`)}</div>`;
  return markup`<section class="tiles">${all.map(tile)}</section>`;
}

const hasDetails = (section: Section) => section.failed > 0 || failsGate(section) || notesOf(section).length > 0;

const badge = ({ verdict }: Section) => markup`<span class="badge">${VERDICTS[verdict].toLowerCase()}</span>`;

function overview(sections: readonly Section[]): Markup {
  const line = (section: Section, index: number) => {
    const { verdict, pass_rate, threshold, interval, values } = section;
    const name = hasDetails(section) ? markup`<a href="#evaluator-${index}">${labelOf(section)}</a>` : labelOf(section);
    const tally = (label: string, amount: number) =>
      markup`<td class="number${amount === 0 && ' zero'}" data-label="${label}">${count(amount)}</td>`;
    const rate =
      pass_rate === null && values ? markup`<small>mean</small> ${figure(values.mean)}` : percent(pass_rate, threshold);
    return markup`<tr class="${verdict}"><th scope="row">${name}</th><td class="verdict">${badge(section)}</td>
<td class="number rate">${rate}</td><td class="chart">${interval && markup`${bar(section)}<small>${range(interval)}</small>`}</td>
<td class="number" data-label="Threshold">${thresholdOf(section)}</td>${tally('Passed', section.passed)}${tally('Failed', section.failed)}${tally('Skipped', section.skipped)}${tally('Errors', section.errors)}</tr>\n`;
  };
  const numbers = ['Threshold', 'Passed', 'Failed', 'Skipped', 'Errors'].map(
    (each) => markup`<th class="number">${each}</th>`,
  );
  return markup`<h2>Evaluators</h2>
<div class="card flush"><table>
<thead><tr><th>Evaluator</th><th>Verdict</th><th class="number">Pass rate</th><th>95% interval</th>${numbers}</tr></thead>
<tbody>${sections.map(line)}</tbody>
</table></div>
<p class="legend quiet"><span><i class="dot"></i> pass rate</span><span><i class="band"></i> interval</span><span><i class="mark"></i> threshold</span></p>`;
}

function percentileTable([header, ...rows]: Table = []): Markup | false {
  const line = ([label, ...cells]: readonly string[]) =>
    markup`<tr><th scope="row" class="sentence">${label}</th>${cells.map((cell, at) => markup`<td class="number" data-label="${header?.[at + 1]}">${cell}</td>`)}</tr>`;
  const heads = header?.map((label, at) => markup`<th class="${at > 0 ? 'number' : 'sentence'}">${label}</th>`);
  return (
    rows.length > 0 &&
    markup`<h2>Cost and latency</h2>
<div class="card flush spread"><table><thead><tr>${heads}</tr></thead><tbody>${rows.map(line)}</tbody></table></div>`
  );
}

function bar({ verdict, pass_rate, interval, threshold }: Section): Markup {
  const at = (share: number) => `${(share * 100).toFixed(2)}%`;
  const [low, high] = interval ?? [0, 0];
  return markup`<div class="bar" aria-hidden="true"><i class="band" style="left:${at(low)};width:${at(high - low)}"></i>${
    verdict !== 'not_gated' && markup`<i class="mark" style="left:${at(threshold)}"></i>`
  }<i class="dot" style="left:${at(pass_rate ?? 0)}"></i></div>`;
}

function details(section: Section, index: number): Markup {
  const { verdict, verdict_reason, failures } = section;
  const inView = verdict === 'failed' ? FAILURES_IN_VIEW : 0;
  const folded = failures.slice(inView);
  const rest = restOfFailures(section, failures.length);
  return markup`<section class="card evaluator ${verdict}" id="evaluator-${index}">
<h3>${labelOf(section)} ${badge(section)}</h3>
<p class="quiet sentence">${verdict_reason}.</p>
${definitions(notesOf(section))}
${failures.slice(0, inView).map(failure)}
${
  folded.length > 0 &&
  markup`<details><summary>${rest && `${folded.length} of `}${counted(section.failed - inView, inView > 0 ? 'more failure' : 'failure')}</summary>${folded.map(failure)}${rest && markup`<p class="quiet">${rest}</p>`}</details>`
}
</section>\n`;
}

function failure(score: QuotedScore): Markup {
  const quoted = (label: string, text: string | null) =>
    markup`<div><h5>${label}</h5><blockquote dir="auto">${text ?? UNKNOWN}</blockquote></div>`;
  return markup`<article><h4><code>${locationOf(score)}</code></h4><p class="reason" dir="auto">${reasonOf(score)}</p>
<div class="pair">${quoted('Input', score.input)}${quoted('Output', score.output)}</div></article>\n`;
}

function definitions(notes: readonly Note[]): Markup | false {
  return (
    notes.length > 0 && markup`<dl>${notes.map(([label, text]) => markup`<dt>${label}</dt><dd>${text}</dd>`)}</dl>`
  );
}
