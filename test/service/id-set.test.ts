import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IdSet } from '../../src/service/assembly/id-set.js';
import { spanId } from '../support/spans.js';

test('an IdSet behaves as a Set does, small or large, whatever its ids look like', () => {
  const odd = fc.constantFrom('', '0', '1', ' ', '00000001 0000000', spanId(1).repeat(2));
  const anyId = fc.oneof({ weight: 30, arbitrary: fc.nat(40).map(spanId) }, odd);
  const step = fc.tuple(fc.constantFrom('add', 'add', 'delete'), anyId);
  fc.assert(
    fc.property(fc.array(step, { maxLength: 120, size: 'max' }), (steps) => {
      const [ids, model] = [new IdSet(), new Set()];
      for (const [action, id] of steps) {
        expect(ids.has(id)).toBe(model.has(id));
        for (const each of [ids, model]) each[action](id);
      }
      expect([ids.size, ...ids]).toEqual([model.size, ...model]);
    }),
  );
});
