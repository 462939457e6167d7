import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scoreEncoder } from '../../src/exporters/score-line.js';

const text = fc.oneof(fc.constantFrom('a', 'a', 'b', '"\\\n\ud800'), fc.string({ unit: 'binary' }));
const seldomDiffering = fc.oneof({ weight: 8, arbitrary: fc.constant('a') }, fc.option(text));

test('a score is written as JSON.stringify writes it, whatever came before', () => {
  const score = fc.record({
    id: fc.oneof(fc.uuid(), text),
    name: text,
    status: fc.constantFrom('scored', 'skipped', 'error'),
    type: fc.constantFrom('numeric', 'boolean', 'categorical', 'text'),
    value: fc.option(fc.oneof(fc.double(), fc.boolean(), text)),
    passed: fc.option(fc.boolean()),
    comment: fc.option(text),
    row_id: seldomDiffering,
    trace_id: seldomDiffering,
    span_id: seldomDiffering,
    session_id: seldomDiffering,
    timestamp: seldomDiffering,
    metadata: fc.dictionary(text, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 }),
  });
  const extra = fc.constantFrom({}, {}, {}, { revision: 2 }, { evaluator: 'mine' });
  fc.assert(
    fc.property(fc.array(fc.tuple(score, extra)), (pairs) => {
      const scores = pairs.map(([usual, more]) => ({ ...usual, ...more }));
      expect(scores.map(scoreEncoder())).toEqual(scores.map((each) => JSON.stringify(each)));
    }),
  );
});
