import { type Document, visit } from 'yaml';
import { readInteger } from './exact-json.js';

const INTEGER = /^(?:[-+]?\d+|0x[\da-fA-F]+|0o[0-7]+)$/;

/** Gives each integer beyond 2^53 its digits back, as `parseExactly` does in JSON. */
export function restoreLongIntegers(document: Document): void {
  visit(document, {
    Scalar(_, node) {
      const { value, source = '' } = node;
      if (typeof value === 'number' && !Number.isSafeInteger(value) && INTEGER.test(source))
        node.value = readInteger(source);
    },
  });
}
