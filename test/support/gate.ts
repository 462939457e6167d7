import { tap } from 'rxjs';
import { onTestFinished } from 'vitest';
import { z } from 'zod';
import { builtIn, defineProcessor } from '../../src/index.js';
import { openStorage } from '../../src/store/storage.js';

/**
 * Holds up scoring while it is shut, at the commit that finishes traces. Give a service its `openStorage` and `registry`.
 * A processor named `gate` calls `onRuns` for each slice that is scored.
 */
export function scoringGate() {
  let opened = Promise.resolve();
  const processor = defineProcessor({
    ...{ type: 'gate', summary: 'gate', config: z.strictObject({}), examples: [{}] },
    create: () => ({ operator: () => tap((runs) => gate.onRuns(runs)) }),
  });
  const gate = {
    registry: { ...builtIn, processors: [...builtIn.processors, processor] },
    onRuns() {},
    open() {},
    shut() {
      opened = new Promise((resolve) => (gate.open = resolve));
      onTestFinished(gate.open);
    },
    async openStorage(directory) {
      const storage = await openStorage(directory);
      const commit = storage.state.commit.bind(storage.state);
      storage.state.commit = async (writes) => {
        if (writes.some(({ key }) => key.startsWith('marks/'))) await opened;
        return commit(writes);
      };
      return storage;
    },
  };
  return gate;
}
