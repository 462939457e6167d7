import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { referencePages } from '../scripts/reference-pages.js';
import { COUNTERS } from '../src/component/host.js';
import { makeRow } from '../src/index.js';
import { mistakesInExample } from './support/config.js';
import { ROOT } from './support/files.js';

const read = (page) => readFileSync(join(ROOT, page), 'utf8');
const pages = [
  'README.md',
  'CONTRIBUTING.md',
  'CHANGELOG.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => join('docs', name)),
];
const matchesIn = (pattern) =>
  pages.flatMap((page) => [...read(page).matchAll(pattern)].map(([, text]) => [page, text]));

test('the reference pages are current: if not, run `npm run docs`', () => {
  const written = readdirSync(join(ROOT, 'docs/reference')).map((name) => [name, read(`docs/reference/${name}`)]);
  expect(Object.fromEntries(written)).toEqual(referencePages());
});

// A config with plug-ins needs their files. The tests in test/plugins load those.
test.each(matchesIn(/^```yaml\n(?!plugins:)(.*?)^```/gms))('%s has a valid config (%#)', (_, text) => {
  expect(mistakesInExample(parse(text))).toEqual([]);
});

test('links lead somewhere', () => {
  const links = matchesIn(/\]\((?!https?:|#)([^)#]+)/g);
  expect(links.length).toBeGreaterThan(10);
  expect(links.filter(([page, target]) => !existsSync(join(ROOT, dirname(page), target)))).toEqual([]);
});

test('links to a heading find it', () => {
  const slugOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const headingsOf = (page) => [...read(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) => slugOf(heading));
  const links = matchesIn(/\]\((?!https?:)([^)]*#[^)]+)/g);
  const isBroken = ([page, link]) => {
    const [target, anchor] = link.split('#');
    return !headingsOf(target ? join(dirname(page), target) : page).includes(anchor);
  };
  expect(links.length).toBeGreaterThan(10);
  expect(links.filter(isBroken)).toEqual([]);
});

test('every field of a row and every counter is documented', () => {
  expect(Object.keys(makeRow({})).filter((field) => !read('docs/rows.md').includes(`\`${field}\``))).toEqual([]);
  expect(Object.keys(COUNTERS).filter((name) => !read('docs/operations.md').includes(`evalcol_${name}_total`))).toEqual(
    [],
  );
});
