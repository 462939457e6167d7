/** As `Promise.all`, but it fails only once every one has ended, so that none is left running when all are tried again. */
export async function allOrThrow<Result>(promises: readonly Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
