import fc from 'fast-check';
import { expect, test } from 'vitest';
import { linesOf, repack, splitLines } from '../../src/delivery/lines.js';
import { bufferArena } from '../../src/service/scoring/buffer-arena.js';

const record = fc.string({ unit: 'binary' }).map((text) => JSON.stringify(text));

test('repacked records stay whole and in order, and a buffer ends at the first record that reaches a limit', () => {
  const limits = [fc.integer({ min: 1, max: 300 }), fc.integer({ min: 1, max: 12 })];
  const group = fc.record({ records: fc.array(record), kept: fc.constantFrom('alone', 'in the arena', 'after a gap') });
  const property = fc.property(fc.array(group), ...limits, (groups, size, maxRecords) => {
    const toArena = bufferArena();
    const all = groups.map(({ records, kept }) => {
      if (kept === 'after a gap') toArena(['"never queued"']);
      return kept === 'alone' ? linesOf(records) : toArena(records);
    });
    const runs = repack(all, size, maxRecords).map((run) => {
      const lines = splitLines(run.block);
      expect(lines).toHaveLength(run.records);
      return lines;
    });
    const isFull = (lines) => lines.length >= maxRecords || linesOf(lines).block.length >= size;
    expect(runs.flat()).toEqual(groups.flatMap(({ records }) => records));
    expect(runs.slice(0, -1).every(isFull)).toBe(true);
    expect(runs.some((lines) => isFull(lines.slice(0, -1)))).toBe(false);
  });
  fc.assert(property, { seed: 10 });
});

test('texts in the arena keep their bytes as blocks fill, those larger than a block too', () => {
  const toArena = bufferArena();
  const texts = [1, 0, 20_000, 20_000, 20_000, 100_000, 3].map((count, index) => `${index}語😀`.repeat(count));
  const written = texts.map((text) => toArena([text]));
  expect(written.map(({ block, start, end }) => block.toString('utf8', start, end))).toEqual(
    texts.map((text) => `${text}\n`),
  );
});
