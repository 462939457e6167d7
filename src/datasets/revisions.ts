import type { Fields } from '../lib/json.js';

/** The revision of a row that evalcol recorded. In anyone else's record, a field of that name is metadata. */
export function revisionOf({ revision, flags, turn_start }: Fields): number | undefined {
  const isRecorded = Array.isArray(flags) && turn_start !== undefined;
  return isRecorded && Number.isSafeInteger(revision) ? (revision as number) : undefined;
}

/** Finds the highest revision of each id in files that have several. Only ids that were revised take memory. */
export class LatestRevisions {
  readonly #highest = new Map<string, number>();

  /** Call this for every record, before any call to `stands`. */
  note(id: string, revision = 1): void {
    if (revision > (this.#highest.get(id) ?? 1)) this.#highest.set(id, revision);
  }

  stands(id: string, revision = 1): boolean {
    return revision >= (this.#highest.get(id) ?? 1);
  }
}
