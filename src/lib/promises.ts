/** Like `Promise.all`, but rejects only after every promise has settled, so that a retry overlaps with none of them. */
export async function allOrThrow<Result>(promises: readonly Promise<Result>[]): Promise<Result[]> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
