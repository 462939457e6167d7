import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exportedRow } from '../../src/model/row.js';
import { captureNames, readCapture } from '../support/captures.js';
import { anyValue } from '../support/otlp.js';
import { testPipeline } from '../support/pipeline.js';

const captures = captureNames().map((name) => readCapture(name).items());
const oddity = fc.constantFrom(
  null,
  5,
  -1,
  1e300,
  true,
  '',
  'user',
  '{',
  [],
  [null],
  [[]],
  {},
  { type: 5 },
  { toString: 1 },
);

/** Returns the value with one nested part, selected by `choice`, replaced. */
function withPartReplaced(value, choice, replacement) {
  const slots = [];
  const holder = { value };
  const walk = (parent) => {
    for (const [key, each] of Object.entries(parent)) {
      slots.push([parent, key]);
      if (typeof each === 'object' && each !== null) walk(each);
    }
  };
  walk(holder);
  const [parent, key] = slots[choice % slots.length];
  parent[key] = replacement;
  return holder.value;
}

function spoil({ key, value }, choice, replacement) {
  try {
    return {
      key,
      value: anyValue(JSON.stringify(withPartReplaced(JSON.parse(value.stringValue), choice, replacement))),
    };
  } catch {
    return { key, value: anyValue(replacement) };
  }
}

test('real traffic with values of the wrong shape still gives rows that can be written out', () => {
  const pipeline = testPipeline();
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(), fc.nat(), oddity), { minLength: 1, maxLength: 12 });
  return fc.assert(
    fc.asyncProperty(fc.nat(captures.length - 1), edits, async (which, changes) => {
      const items = captures[which].map((item) => ({ ...item, attributes: [...(item.attributes ?? [])] }));
      for (const [item, attribute, choice, replacement] of changes) {
        const { attributes } = items[item % items.length];
        const index = attribute % attributes.length;
        if (attributes[index]) attributes[index] = spoil(attributes[index], choice, replacement);
      }
      for (const { row, spanRows } of await pipeline.run(items, 'json')) {
        expect(row.flags).not.toContain('unreadable');
        expect(JSON.parse(JSON.stringify([row, ...spanRows()].map(exportedRow)))[0].cost_usd).toBe(row.cost_usd);
      }
    }),
    { numRuns: 500 },
  );
});
