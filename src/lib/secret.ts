import { inspect } from 'node:util';

const MASK = '[secret]';

/** Text that prints as a mask in logs, JSON and templates. Only `reveal` gives it up. */
export class Secret {
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  reveal(): string {
    return this.#text;
  }

  toString(): string {
    return MASK;
  }

  toJSON(): string {
    return MASK;
  }

  [inspect.custom](): string {
    return MASK;
  }
}

/** Settings as JSON with their secrets in it. It is for telling whether they have changed, and never for showing. */
export function revealedJson(settings: unknown): string {
  return JSON.stringify(settings, function reveal(this: Readonly<Record<string, unknown>>, key, value) {
    const original = this[key];
    return original instanceof Secret ? original.reveal() : value;
  });
}
