import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { report, whole } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { costOf } from '../usage.js';
import { workload } from '../workload.js';

const TRACES = 100_000;
const TIMEOUT_SECONDS = 240;
/** The spans of a run in progress: its first model call and its first tool call. */
export const beginnings = workload('protobuf', (spans) => spans.slice(0, 2));
export const endings = workload('protobuf', (spans) => spans.slice(-1));

/** If no request is kept for revisions, an empty log shows that every trace has been spilled. */
const SETTINGS = { assembly: { max_kept_size: 0 } };

/** The peak includes spilling the open traces out of the write-ahead log, which happens after a long wait. */
export const openTraces = (options) =>
  withTarget(options, SETTINGS, async (service) => {
    const { peak } = await costOf([service], async () => {
      await new Sender(service, beginnings, 512).saturate(TRACES, 4);
      for (let waited = 0; (await readdir(join(service.storage, 'intake'))).length > 0; waited++) {
        if (waited > TIMEOUT_SECONDS) throw new Error('the open traces never left the write-ahead log');
        await sleep(1000);
      }
    });
    const { unmapped } = await service.usage();
    const open = (await service.metrics())('evalcol_open_traces');
    if (open !== TRACES) throw new Error(`${open} traces are open, of ${TRACES}`);
    const detail = `${whole(unmapped)} MB once they are copied out of the log`;
    report(options, `Memory, ${whole(TRACES)} open traces`, peak, { unit: 'MB', must: 400, aim: 200 }, detail);
    await new Sender(service, endings, 512).saturate(TRACES, 4);
    await service.check(TRACES);
  });
