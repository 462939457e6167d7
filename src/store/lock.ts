import { open } from 'lmdb';

const heldHere = new Set<string>();

/**
 * Takes a lock that the system drops when the process dies, so that a restart after a crash never waits.
 * Node has no file locks of its own, but LMDB registers each reading process under one: this is an empty database
 * whose only reader is its holder. Returns the function that releases the lock, or undefined when it is taken.
 */
export async function lock(path: string): Promise<(() => Promise<void>) | undefined> {
  if (heldHere.has(path)) return undefined;
  const database = open({ path, overlappingSync: false });
  // The transaction lets one process at a time check and register, so exactly one finds no reader. Process ids are not
  // compared, because in containers every process may have id 1.
  const { reader } = database.transactionSync(() => {
    database.readerCheck();
    return { reader: /^\s*\d+ /m.test(database.readerList()) ? undefined : database.useReadTransaction() };
  });
  if (!reader) return database.close().then(() => undefined);
  heldHere.add(path);
  return async () => {
    reader.done();
    await database.close();
    heldHere.delete(path);
  };
}
