import fc from 'fast-check';
import { expect, test } from 'vitest';
import { IdSet } from '../../src/service/assembly/id-set.js';

test('it behaves as a Set does, short or long', () => {
  const step = fc.tuple(fc.constantFrom('add', 'add', 'delete'), fc.nat(40).map(String));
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
