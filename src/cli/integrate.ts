import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { codeOf, messageOf, SetupError } from '../lib/errors.js';
import { suggest } from '../lib/suggest.js';
import { formatTable } from './table.js';

/** The guides are read from this page of the docs, which is shipped in the package for that purpose. */
const PAGE = new URL('../../docs/integrations.md', import.meta.url);

/** A guide is a section with an `integrate: NAME` comment. Sections without one are appended to every guide. */
async function readGuides() {
  const [, ...sections] = (await readFile(PAGE, 'utf8')).replaceAll('\r\n', '\n').split(/^(?=## )/m);
  const heading = /^## (.+)\n\n<!-- integrate: (\S+) -->\n/;
  const shared = sections.filter((section) => !heading.test(section));
  return sections.flatMap((section) => {
    const [, title, name] = heading.exec(section) ?? [];
    return title && name ? { name, title, text: [section.replace(heading, '# $1\n'), ...shared].join('') } : [];
  });
}

export async function integrate(
  wanted: string | undefined,
  options: { list?: boolean; out?: string; force?: boolean; json?: boolean },
): Promise<void> {
  const guides = await readGuides();
  if (wanted === undefined || options.list) {
    const names = guides.map(({ name, title }) => ({ name, title }));
    console.log(options.json ? JSON.stringify(names) : formatTable(names.map(Object.values)).join('\n'));
    return;
  }
  const typed = wanted.toLowerCase().replaceAll('_', '-');
  const guide = guides.find(({ name, title }) => typed === name || typed === title.toLowerCase());
  if (!guide) {
    const names = guides.map(({ name }) => name);
    throw new SetupError(`There is no guide named "${wanted}". ${suggest(typed, names, 'Guides')}`);
  }
  const { out, force } = options;
  if (out === undefined) {
    process.stdout.write(options.json ? `${JSON.stringify(guide)}\n` : guide.text);
    return;
  }
  try {
    await mkdir(dirname(out), { recursive: true });
    await writeFile(out, guide.text, { flag: force ? 'w' : 'wx' });
  } catch (error) {
    const why = codeOf(error) === 'EEXIST' ? 'it exists. Replace it with --force' : messageOf(error);
    throw new SetupError(`Cannot write ${out} (--out): ${why}`);
  }
  console.log(`Wrote ${out}`);
}
