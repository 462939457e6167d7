const USUAL_ATTRIBUTE_BYTES = 128;
const MAX_SPARE_INTEGERS = 256;

/** Two integers for each attribute value, which locate it in the request. A typed array keeps them off V8's heap. */
export class ValueIndex {
  /** Lowering this discards the latest entries. */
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

  /** Frees unused capacity, because the index lives as long as its spans wait. Nothing may be added afterwards. */
  close(): void {
    if (this.#numbers.length - 2 * this.count > MAX_SPARE_INTEGERS)
      this.#numbers = this.#numbers.slice(0, 2 * this.count);
  }
}
