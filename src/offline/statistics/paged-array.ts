type PageType = new (length: number) => Uint8Array | Uint32Array | Float64Array;

const PAGE_BITS = 12;
const PAGE_LENGTH = 2 ** PAGE_BITS;

/** An array of numbers, each zero until set. The array grows by pages, so growing never copies it. */
export class PagedArray {
  readonly #pages: (InstanceType<PageType> | undefined)[] = [];
  readonly #Page: PageType;

  constructor(Page: PageType) {
    this.#Page = Page;
  }

  get(index: number): number {
    return this.#pages[index >>> PAGE_BITS]?.[index % PAGE_LENGTH] ?? 0;
  }

  set(index: number, value: number): void {
    const page = this.#pages[index >>> PAGE_BITS] ?? new this.#Page(PAGE_LENGTH);
    this.#pages[index >>> PAGE_BITS] = page;
    page[index % PAGE_LENGTH] = value;
  }
}

const MAX_BYTE = 255;

/** An array of counters that are nearly all small. Each takes one byte, and those over 255 go into a map. */
export class Counts {
  readonly #small = new PagedArray(Uint8Array);
  readonly #large = new Map<number, number>();

  get(index: number): number {
    const count = this.#small.get(index);
    return count < MAX_BYTE ? count : (this.#large.get(index) ?? count);
  }

  increment(index: number): number {
    const count = this.get(index) + 1;
    if (count > MAX_BYTE) this.#large.set(index, count);
    else this.#small.set(index, count);
    return count;
  }
}
