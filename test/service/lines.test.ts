import fc from 'fast-check';
import { expect, test } from 'vitest';
import { inRuns, linesOf, splitLines } from '../../src/delivery/lines.js';
import { stowage } from '../../src/service/scoring/buffer-arena.js';

const record = fc.string({ unit: 'binary' }).map((text) => JSON.stringify(text));

test('records come out of their runs whole and in order, and a run ends at the first that reaches a limit', () => {
  const limits = [fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 12 })];
  const group = fc.record({ records: fc.array(record), kept: fc.constantFrom('alone', 'stowed', 'after a gap') });
  const property = fc.property(fc.array(group), ...limits, (groups, size, most) => {
    const stow = stowage();
    const all = groups.map(({ records, kept }) => {
      if (kept === 'after a gap') stow(['"never queued"']);
      return kept === 'alone' ? linesOf(records) : stow(records);
    });
    const runs = inRuns(all, size, most).map((run) => {
      const lines = splitLines(run.join());
      expect(lines).toHaveLength(run.records);
      return lines;
    });
    const isFull = (lines) => lines.length >= most || linesOf(lines).block.length >= size;
    expect(runs.flat()).toEqual(groups.flatMap(({ records }) => records));
    expect(runs.slice(0, -1).every(isFull)).toBe(true);
    expect(runs.some((lines) => isFull(lines.slice(0, -1)))).toBe(false);
  });
  fc.assert(property, { seed: 10 });
});

test('stowed texts keep their bytes as blocks fill, those larger than a block too', () => {
  const stow = stowage();
  const texts = [1, 0, 20_000, 20_000, 20_000, 100_000, 3].map((count, index) => `${index}語😀`.repeat(count));
  const stowed = texts.map((text) => stow([text]));
  expect(stowed.map(({ block, start, end }) => block.toString('utf8', start, end))).toEqual(
    texts.map((text) => `${text}\n`),
  );
});
