import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { ROOT, temporaryDirectory } from '../support/files.js';
import { execute } from '../support/process.js';

// These tests install from the npm registry.

async function succeed(program, args, cwd) {
  const { code, stdout, stderr } = await execute(program, args, { cwd });
  expect(code, stderr).toBe(0);
  return stdout;
}

/** The shipped example is copied into the project, as a user would start from it. */
async function expectWorkingPlugin(project) {
  cpSync(join(project, 'node_modules/evalcol/examples/plugin'), project, { recursive: true });
  await succeed(join(project, 'node_modules/.bin/evalcol'), ['eval', 'runs.jsonl', '--export'], project);
  expect(readFileSync(join(project, 'failures.log'), 'utf8')).toBe('run-2 max_words: 14 words is over 12\n');
}

async function expectWorkingInstall(source) {
  const project = temporaryDirectory();
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  await succeed('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', source], project);

  expect(await succeed(join(project, 'node_modules/.bin/evalcol'), ['demo'], project)).toMatch(/pass +FAIL/);
  const program = `import { cost, makeRow } from 'evalcol';
    console.log(cost.evaluate(makeRow({ cost_usd: 2 }), { max_usd: 1 }).comment);`;
  expect(await succeed('node', ['--input-type=module', '-e', program], project)).toBe('$2.00 is over $1.00\n');
  await expectWorkingPlugin(project);
  expect(readdirSync(join(project, 'node_modules/evalcol/dist/dashboard'))).toEqual([
    'LICENSES.md',
    'assets',
    'index.html',
  ]);
  const compiled = readdirSync(join(project, 'node_modules'), { recursive: true }).filter((path) =>
    /build.Release/.test(path),
  );
  expect(compiled).toEqual([]);
}

test('the demo and the library work when installed from npm pack', async () => {
  const directory = temporaryDirectory();
  await succeed('npm', ['pack', '--pack-destination', directory], ROOT);
  await expectWorkingInstall(join(directory, readdirSync(directory)[0]));
});

test('the demo and the library work when installed from a git URL', async () => {
  // The repository holds the working tree's files, whether or not they are committed.
  const repository = temporaryDirectory();
  const files = (await succeed('git', ['ls-files', '--cached', '--others', '--exclude-standard'], ROOT)).split('\n');
  for (const file of files.filter((each) => each && existsSync(join(ROOT, each))))
    cpSync(join(ROOT, file), join(repository, file));
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.com', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'test']])
    await succeed('git', args, repository);
  await expectWorkingInstall(`git+${pathToFileURL(repository)}`);
});
