/** The state was read, but is not enough to decide by. The score is skipped, while other errors make an error score. */
export class Inconclusive extends Error {
  override readonly name = 'Inconclusive';
}
