const USUAL_ATTRIBUTE_BYTES = 128;
const SPARE_NOTES = 256;

/** Two numbers for each attribute value of a request, which say where it lies. They are kept off the JavaScript heap. */
export class ValueNotes {
  /** Lower it to forget the latest. */
  count = 0;
  #numbers: Int32Array;

  constructor(requestBytes: number) {
    this.#numbers = new Int32Array(2 * Math.ceil((requestBytes + 1) / USUAL_ATTRIBUTE_BYTES));
  }

  add(first: number, second: number): void {
    const at = 2 * this.count++;
    if (at === this.#numbers.length) {
      const larger = new Int32Array(2 * at);
      larger.set(this.#numbers);
      this.#numbers = larger;
    }
    this.#numbers[at] = first;
    this.#numbers[at + 1] = second;
  }

  first(value: number): number {
    return this.#numbers[2 * value] as number;
  }

  second(value: number): number {
    return this.#numbers[2 * value + 1] as number;
  }

  /** Gives back the room that was not needed, since the notes last as long as their spans wait. None is added after. */
  close(): void {
    if (this.#numbers.length - 2 * this.count > SPARE_NOTES) this.#numbers = this.#numbers.slice(0, 2 * this.count);
  }
}
