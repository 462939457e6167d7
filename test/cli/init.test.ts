import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { mistakesInExample } from '../support/config.js';
import { directoryWith, ROOT, temporaryDirectory } from '../support/files.js';
import { evalcol } from '../support/process.js';

const schemaAddressIn = (file) => /^# yaml-language-server: \$schema=(.*)/.exec(readFileSync(file, 'utf8'))[1];

test('the starter is valid with no key, points editors at the schema, and comes with the next step', async () => {
  const cwd = temporaryDirectory();
  expect(await evalcol(['init'], { cwd })).toMatchObject({ code: 0, stdout: expect.stringMatching(/evalcol run\n/) });
  expect(await evalcol(['validate'], { cwd })).toMatchObject({ code: 0, stdout: 'evalcol.yaml is valid.\n' });
  expect(existsSync(new URL(schemaAddressIn(join(cwd, 'evalcol.yaml'))))).toBe(true);
});

test('in the project that has evalcol installed, the path to the schema is relative', async () => {
  const file = join(temporaryDirectory(), 'new folder/checks.yaml');
  const { stdout } = await evalcol(['init', file], { cwd: ROOT });
  expect(stdout).toContain(`evalcol run --config "${file}"`);
  expect(schemaAddressIn(file)).toMatch(/^\.\.\//);
  expect(existsSync(new URL(schemaAddressIn(file), pathToFileURL(file)))).toBe(true);
});

test('every setting that the starter comments out is valid', () => {
  // Prose starts with a capital or a backtick.
  const config = parse(
    readFileSync(join(ROOT, 'config/local.yaml'), 'utf8').replace(/^( *)# (?= *[a-z][\w/]*:)/gm, '$1'),
  );
  expect(Object.keys({ ...config.processors, ...config.exporters, ...config.judges })).toEqual(
    expect.arrayContaining(['llm_judge/helpful', 'langsmith', 'main']),
  );
  expect(mistakesInExample(config)).toEqual([]);
});

test.each(['evalcol.yaml', 'evalcol.yml'])('%s is replaced only with --force', async (name) => {
  const cwd = directoryWith({ [name]: 'mine' });
  expect(await evalcol(['init'], { cwd })).toMatchObject({ code: 2, stderr: expect.stringContaining('--force') });
  expect(readFileSync(join(cwd, name), 'utf8')).toBe('mine');
  expect(await evalcol(['init', '--force'], { cwd })).toMatchObject({ code: 0 });
  expect(readFileSync(join(cwd, name), 'utf8')).toContain('receivers:');
  expect(readdirSync(cwd)).toEqual([name]);
});

test('an unwritable path gets a one-line error with no stack', async () => {
  const cwd = directoryWith({ taken: 'a file' });
  expect(await evalcol(['init', 'taken/evalcol.yaml'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^Cannot write taken\/evalcol.yaml: .*\n$/),
  });
});
