import { writeFileSync } from 'node:fs';
import { configJsonSchema } from '../dist/config/json-schema.js';
import { referencePages } from './reference-pages.js';

for (const [name, text] of Object.entries(referencePages())) {
  writeFileSync(new URL(`../docs/reference/${name}`, import.meta.url), text);
}
writeFileSync(new URL('../config/evalcol.schema.json', import.meta.url), schemaText(configJsonSchema()));

/** Writes one line per section and per component, which keeps the file short and its diffs readable. */
function schemaText({ properties, definitions, ...heading }) {
  const lines = (entries) => Object.entries(entries).map(([key, value]) => `"${key}":${JSON.stringify(value)}`);
  const block = (key, entries) => `"${key}":{\n${lines(entries).join(',\n')}\n}`;
  return `{\n${[...lines(heading), block('properties', properties), block('definitions', definitions)].join(',\n')}\n}\n`;
}
