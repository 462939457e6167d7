import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { usageReader } from './usage.js';

const IDLE_SHARE_OF_A_CORE = 0.05;
const MAX_WAIT_SECONDS = 60;

/** Wraps a running server in the interface that `startService` returns. Its scores are not checked. */
export function endpointAt(url, headers, pid, quietMs) {
  const usage = pid ? usageReader(pid) : async () => ({ cpu: NaN, resident: NaN, unmapped: NaN });
  return {
    urls: [url],
    headers,
    usage,
    /** The server may treat an earlier run's trace ids as resends, so each sender starts at a random id. */
    firstTrace: () => randomInt(2 ** 40),
    /** Waits until the server is idle, because the work that it does after replying counts too. */
    async settled() {
      if (!pid) return;
      await sleep(quietMs);
      for (let waited = 0; waited < MAX_WAIT_SECONDS; waited++) {
        const { cpu } = await usage();
        await sleep(1000);
        if ((await usage()).cpu - cpu < IDLE_SHARE_OF_A_CORE) return;
      }
      throw new Error(`process ${pid} was still busy after ${MAX_WAIT_SECONDS} s without traffic`);
    },
    check: async () => undefined,
  };
}
