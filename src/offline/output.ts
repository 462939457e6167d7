import { existsSync } from 'node:fs';
import { type FileHandle, mkdir, open, realpath, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Config } from '../config/load.js';
import { RECORDS } from '../exporters/jsonl.js';
import { messageOf, SetupError } from '../lib/errors.js';
import type { Run } from '../model/run.js';

const RECORD_KINDS = ['rows', 'scores', 'alerts'] as const;
export const SCORECARD_FORMATS = ['json', 'md', 'html'] as const;

export const recordsFile = (directory: string, kind: (typeof RECORD_KINDS)[number]) => join(directory, `${kind}.jsonl`);
export const scorecardFile = (directory: string, format: (typeof SCORECARD_FORMATS)[number]) =>
  join(directory, `scorecard.${format}`);

export const experimentFile = (directory: string) => join(directory, 'experiment.json');

/** Where results go. Either may be left out. */
export interface Destination {
  readonly out?: string | undefined;
  readonly junit?: string | undefined;
}

export function pathsOf({ out, junit }: Destination): string[] {
  const inDirectory = (directory: string) => [
    ...RECORD_KINDS.map((kind) => recordsFile(directory, kind)),
    ...SCORECARD_FORMATS.map((format) => scorecardFile(directory, format)),
  ];
  return [...(out === undefined ? [] : inDirectory(out)), ...(junit === undefined ? [] : [junit])];
}

const draftOf = (path: string) => `${path}.partial`;

/** Files that replace earlier ones together, and only once all are whole. */
export class Drafts {
  readonly #handles = new Map<string, FileHandle>();

  /** Opens them all at once, so that a place which cannot be written is found before any judge is paid. */
  static async open(paths: readonly string[]): Promise<Drafts> {
    const drafts = new Drafts();
    for (const path of paths) {
      try {
        if (existsSync(`${path}/`)) throw new Error('it is a directory');
        await mkdir(dirname(path), { recursive: true });
        drafts.#handles.set(path, await open(draftOf(path), 'w'));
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

  /** Gives the paths. One that is `optional` is there afterwards only if it has something in it. */
  async publish(optional?: string): Promise<string[]> {
    const published: string[] = [];
    for (const [path, handle] of this.#handles) {
      const isUnwanted = path === optional && (await handle.stat()).size === 0;
      await handle.close();
      await (isUnwanted ? rm(path, { force: true }) : rename(draftOf(path), path));
      if (!isUnwanted) published.push(path);
    }
    return published;
  }

  /** Removes whatever has not been published. */
  async discard(): Promise<void> {
    for (const [path, handle] of this.#handles) await handle.close().then(() => rm(draftOf(path), { force: true }));
  }
}

export async function appendRecords(drafts: Drafts, directory: string, updates: readonly Run[]): Promise<void> {
  for (const kind of RECORD_KINDS) {
    const lines = updates.flatMap<unknown>(RECORDS[kind]).map((record) => `${JSON.stringify(record)}\n`);
    await drafts.append(recordsFile(directory, kind), lines.join(''));
  }
}

/** Results replace what is there, which must not be an input, or what a service has been appending to. */
export async function checkDestination(
  destination: Destination,
  inputs: readonly string[],
  config: Config,
): Promise<void> {
  const hasRun = existsSync(config.resolvePath(config.service.storage.directory));
  const exported = config.exporters.flatMap(({ id, definition, config: settings }) =>
    ((hasRun || config.backfillExporters.includes(id)) && settings
      ? (definition.resources?.(settings) ?? [])
      : []
    ).flatMap((each) =>
      'writes' in each ? [{ path: config.resolvePath(each.writes), what: `the file of exporter ${id}` }] : [],
    ),
  );
  const precious = [...inputs.map((path) => ({ path, what: 'an input' })), ...exported];
  const real = (path: string) => realpath(path).catch(() => resolve(path));
  const outputs = [
    ...pathsOf(destination),
    ...(destination.out === undefined ? [] : [experimentFile(destination.out)]),
  ];
  if (new Set(outputs.map((path) => resolve(path))).size < outputs.length)
    throw new SetupError(`${destination.junit} is one of the results. Choose another --junit`);
  for (const output of outputs) {
    for (const { path, what } of precious) {
      if ((await real(path)) === (await real(output)))
        throw new SetupError(
          `${output} is ${what}, and would be replaced. Choose another ${output === destination.junit ? '--junit' : '--out'}`,
        );
    }
  }
}
