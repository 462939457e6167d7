import { randomInt } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

// Tests use the bundled prices, even on a machine where "evalcol prices update" has been run.
process.env.EVALCOL_PRICES_FILE = fileURLToPath(new URL('test/no-such-prices.json', import.meta.url));

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: ['test/integration/**'],
          setupFiles: ['test/support/seed.ts'],
          testTimeout: 60_000,
        },
      },
      {
        test: {
          name: 'quick',
          include: [
            'test/*.test.ts',
            'test/{admin,budgets,cluster,config,evaluators,exporters,normalize,otlp}/*.test.ts',
            'test/{payloads,pricing,processors,service,store}/*.test.ts',
            'test/plugins/transforms.test.ts',
          ],
          exclude: ['test/evaluators/own-code.test.ts', 'test/normalize/invariance.test.ts'],
          setupFiles: ['test/support/seed.ts'],
          testTimeout: 60_000,
          // The files share their imports, which would otherwise take longer than the tests.
          isolate: false,
        },
      },
      {
        test: {
          name: 'integration',
          include: ['test/integration/**/*.test.ts'],
          testTimeout: 600_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: 'faults',
          include: ['test/faults/*.test.ts', 'test/faults/write-storage.ts'],
          setupFiles: ['test/support/seed.ts', 'test/support/faults/setup.ts'],
          env: { FAULTS: 'long', SEED: process.env.SEED ?? String(randomInt(2 ** 31)) },
          testTimeout: 3_600_000,
        },
      },
    ],
  },
});
