import { existsSync } from 'node:fs';
import { type FileHandle, mkdir, open, realpath, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Config } from '../config/load.js';
import { RECORDS } from '../exporters/jsonl.js';
import { messageOf, SetupError } from '../lib/errors.js';
import { stringifyJson } from '../lib/exact-json.js';
import type { Run } from '../model/run.js';
import { toHtml } from './scorecard/html.js';
import { toMarkdown } from './scorecard/markdown.js';
import type { Scorecard } from './scorecard/scorecard.js';

const RECORD_KINDS = ['rows', 'scores', 'alerts'] as const;
const SCORECARD_FORMATS = {
  json: (scorecard: Scorecard) => `${stringifyJson(scorecard, null, 2)}\n`,
  md: toMarkdown,
  html: toHtml,
};

export const recordsFile = (directory: string, kind: (typeof RECORD_KINDS)[number]) => join(directory, `${kind}.jsonl`);
export const scorecardFile = (directory: string, format: string) => join(directory, `scorecard.${format}`);

export const experimentFile = (directory: string) => join(directory, 'experiment.json');

/** The directory for results, and the path of the JUnit report. Both are optional. */
export interface Destination {
  readonly out?: string | undefined;
  readonly junit?: string | undefined;
}

export function pathsOf({ out, junit }: Destination): string[] {
  const inDirectory = (directory: string) => [
    ...RECORD_KINDS.map((kind) => recordsFile(directory, kind)),
    ...Object.keys(SCORECARD_FORMATS).map((format) => scorecardFile(directory, format)),
  ];
  return [...(out === undefined ? [] : inDirectory(out)), ...(junit === undefined ? [] : [junit])];
}

const partialPath = (path: string) => `${path}.partial`;

/** A set of output files that are written as `.partial`, and replace the earlier files only once all are complete. */
export class StagedFiles {
  readonly #handles = new Map<string, FileHandle>();

  /** Opens every file up front, so that an unwritable path is found before any money is spent on judges. */
  static async open(paths: readonly string[]): Promise<StagedFiles> {
    const drafts = new StagedFiles();
    for (const path of paths) {
      try {
        if (existsSync(`${path}/`)) throw new Error('it is a directory');
        await mkdir(dirname(path), { recursive: true });
        drafts.#handles.set(path, await open(partialPath(path), 'w'));
      } catch (error) {
        await drafts.discard();
        throw new SetupError(`Cannot write ${path}: ${messageOf(error)}`);
      }
    }
    return drafts;
  }

  async append(path: string, text: string): Promise<void> {
    try {
      if (text !== '') await this.#handles.get(path)?.appendFile(text);
    } catch (error) {
      throw new SetupError(`Cannot write ${path}: ${messageOf(error)}`);
    }
  }

  /** Renames the files into place and returns their paths. The file named `optional` is removed if it is empty. */
  async publish(optional?: string): Promise<string[]> {
    const published: string[] = [];
    for (const [path, handle] of this.#handles) {
      const isUnwanted = path === optional && (await handle.stat()).size === 0;
      await handle.close();
      await (isUnwanted ? rm(path, { force: true }) : rename(partialPath(path), path));
      if (!isUnwanted) published.push(path);
    }
    return published;
  }

  /** Removes whatever has not been published. */
  async discard(): Promise<void> {
    for (const [path, handle] of this.#handles) await handle.close().then(() => rm(partialPath(path), { force: true }));
  }
}

export async function appendRecords(drafts: StagedFiles, directory: string, updates: readonly Run[]): Promise<void> {
  for (const kind of RECORD_KINDS) {
    const lines = updates.flatMap<unknown>(RECORDS[kind]).map((record) => `${stringifyJson(record)}\n`);
    await drafts.append(recordsFile(directory, kind), lines.join(''));
  }
}

export async function appendScorecards(drafts: StagedFiles, directory: string, scorecard: Scorecard): Promise<void> {
  for (const [format, render] of Object.entries(SCORECARD_FORMATS))
    await drafts.append(scorecardFile(directory, format), render(scorecard));
}

/** Throws if the results would overwrite an input, or a file that an exporter appends to. */
export async function checkDestination(
  destination: Destination,
  inputs: readonly string[],
  config: Config,
): Promise<void> {
  const serviceHasRun = existsSync(config.resolvePath(config.service.storage.directory));
  const protectedFiles = inputs.map((path) => ({ path, what: 'an input' }));
  for (const { id, definition, config: settings } of config.exporters) {
    if (!settings || !(serviceHasRun || config.backfillExporters.includes(id))) continue;
    for (const resource of definition.resources?.(settings) ?? [])
      if ('writes' in resource)
        protectedFiles.push({ path: config.resolvePath(resource.writes), what: `the file of exporter ${id}` });
  }
  const real = (path: string) => realpath(path).catch(() => resolve(path));
  const outputs = pathsOf(destination);
  if (destination.out !== undefined) outputs.push(experimentFile(destination.out));
  if (new Set(outputs.map((path) => resolve(path))).size < outputs.length)
    throw new SetupError(`${destination.junit} is one of the results. Choose another --junit`);
  for (const output of outputs) {
    for (const { path, what } of protectedFiles) {
      if ((await real(path)) === (await real(output)))
        throw new SetupError(
          `${output} is ${what}, and would be replaced. Choose another ${output === destination.junit ? '--junit' : '--out'}`,
        );
    }
  }
}
