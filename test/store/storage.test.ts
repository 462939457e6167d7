import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { openStorage } from '../../src/store/storage.js';
import { temporaryDirectory } from '../support/files.js';

describe('the directory', () => {
  test.skipIf(process.platform === 'win32')('is private', async () => {
    const directory = join(temporaryDirectory(), 'new', 'storage');
    await (await openStorage(directory)).close();
    expect(statSync(directory).mode & 0o777).toBe(0o700);
  });

  test('is open in one process at a time', async () => {
    const directory = temporaryDirectory();
    const first = await openStorage(directory);
    await expect(openStorage(directory)).rejects.toThrow('another evalcol process is using it');
    await first.close();
    await (await openStorage(directory)).close();
  });

  test.each([
    ['4\n', /a newer evalcol wrote it \(format 4/],
    ['v1.4.0', /not one that evalcol wrote/],
  ])('is left untouched when its VERSION is %j', async (version, cause) => {
    const directory = temporaryDirectory();
    writeFileSync(join(directory, 'VERSION'), version);
    await expect(openStorage(directory)).rejects.toThrow(cause);
    expect(readdirSync(directory)).toEqual(['VERSION']);
  });

  test('of an older format is marked with the current format, so that an older evalcol leaves it alone', async () => {
    const directory = temporaryDirectory();
    writeFileSync(join(directory, 'VERSION'), '1\n');
    await (await openStorage(directory)).close();
    expect(readFileSync(join(directory, 'VERSION'), 'utf8')).toBe('3\n');
  });

  test('is named in the error, with its setting, when it cannot be created', async () => {
    const file = join(temporaryDirectory(), 'file');
    writeFileSync(file, '');
    await expect(openStorage(join(file, 'storage'))).rejects.toThrow(/file.storage \(service.storage.directory\)/);
  });
});
