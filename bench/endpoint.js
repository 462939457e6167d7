import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { usageReader } from './usage.js';

const IDLE_SHARE_OF_A_CORE = 0.05;
const LONGEST_WAIT_SECONDS = 60;

/** A server that is already running, in the shape of a service. Its scores, if it makes any, are not seen. */
export function endpointAt(url, headers, pid, quietMs) {
  const usage = pid ? usageReader(pid) : async () => ({ cpu: NaN, resident: NaN, unmapped: NaN });
  return {
    urls: [url],
    headers,
    usage,
    /** It may remember the traces of an earlier case or run, and take the same ids for resends. */
    firstTrace: () => randomInt(2 ** 40),
    /** Work that it does after answering counts too. */
    async settled() {
      if (!pid) return;
      await sleep(quietMs);
      for (let waited = 0; waited < LONGEST_WAIT_SECONDS; waited++) {
        const { cpu } = await usage();
        await sleep(1000);
        if ((await usage()).cpu - cpu < IDLE_SHARE_OF_A_CORE) return;
      }
      throw new Error(`process ${pid} was still busy after ${LONGEST_WAIT_SECONDS} s without traffic`);
    },
    check: async () => undefined,
  };
}
