import fc from 'fast-check';
import { expect, test } from 'vitest';
import { scoreEncoder } from '../../src/exporters/score-line.js';
import { stringifyJson } from '../../src/lib/exact-json.js';

const text = fc.oneof(fc.constantFrom('a', 'a', 'b', '"\\\n\ud800'), fc.string({ unit: 'binary' }));
const mostly = (usual, others) => fc.oneof({ weight: 8, arbitrary: fc.constant(usual) }, others);
const seldomDiffering = mostly('a', fc.option(text));

test('a score is written as stringifyJson writes it, whatever came before', () => {
  const score = fc.record({
    id: fc.oneof(fc.uuid(), text),
    name: text,
    status: mostly('scored', fc.constantFrom('skipped', 'error')),
    type: mostly('numeric', fc.constantFrom('boolean', 'categorical', 'text')),
    value: fc.option(fc.oneof(fc.double(), fc.boolean(), text)),
    passed: mostly(true, fc.constantFrom(false, null)),
    comment: mostly(null, text),
    row_id: seldomDiffering,
    trace_id: seldomDiffering,
    span_id: seldomDiffering,
    session_id: seldomDiffering,
    timestamp: seldomDiffering,
    metadata: fc.oneof(
      fc.constantFrom({}, null, new Date(0)),
      fc.dictionary(text, fc.jsonValue({ maxDepth: 2 }), { maxKeys: 2 }),
    ),
  });
  const extra = fc.constantFrom({}, {}, {}, { revision: 2 }, { evaluator: 'mine' });
  fc.assert(
    fc.property(fc.array(fc.tuple(score, extra)), (pairs) => {
      const scores = pairs.map(([usual, more]) => ({ ...usual, ...more }));
      expect(scores.map(scoreEncoder())).toEqual(scores.map((each) => stringifyJson(each)));
    }),
  );
});
