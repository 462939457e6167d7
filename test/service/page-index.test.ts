import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PageIndex } from '../../src/service/assembly/page-index.js';
import { traceId } from '../support/spans.js';

test('the index returns every page that holds an id and no forgotten page, even when page numbers exceed 32 bits', () => {
  const page = fc.record({ ids: fc.uniqueArray(fc.nat(3000).map(traceId), { maxLength: 400 }), kept: fc.nat(8) });
  fc.assert(
    fc.property(fc.constantFrom(0, 2 ** 31 - 5, 2 ** 32 - 5), fc.array(page, { size: 'small' }), (first, pages) => {
      const index = new PageIndex();
      index.oldest = first;
      for (const [at, { ids, kept }] of pages.entries()) {
        for (const id of ids) index.add(id, first + at);
        index.oldest = Math.max(index.oldest, first + at - kept);
      }
      const named = pages.flatMap(({ ids }, at) => ids.map((id) => ({ page: first + at, pages: index.pagesOf(id) })));
      expect(named.filter(({ page, pages }) => pages.includes(page) !== page >= index.oldest)).toEqual([]);
    }),
  );
});

test('the index seldom returns a page for an id that was never added', () => {
  const index = new PageIndex();
  for (let id = 0; id < 50_000; id++) index.add(traceId(id), id >> 8);
  const falsePositives = Array.from({ length: 50_000 }, (_, id) => index.pagesOf(traceId(1e6 + id)));
  // With 32-bit fingerprints, the expected number of false positives is 0.6.
  expect(falsePositives.flat().length).toBeLessThan(20);
});
