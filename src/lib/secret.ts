import { inspect } from 'node:util';
import { stringifyJson } from './exact-json.js';

const MASK = '[secret]';

/** Text that prints as a mask in logs, JSON and templates. Only `reveal` returns the real text. */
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

/** Serializes settings with their secrets in clear text, to detect a change. The result must never be shown. */
export function revealedJson(settings: unknown): string {
  return stringifyJson(settings, function reveal(this: Readonly<Record<string, unknown>>, key, value) {
    const original = this[key];
    return original instanceof Secret ? original.reveal() : value;
  });
}
