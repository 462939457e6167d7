import type { Host } from '../../component/host.js';
import type { ServiceSettings } from '../../config/service-settings.js';
import type { Clock } from '../../lib/clock.js';
import type { Storage } from '../../store/storage.js';
import type { Assembler } from '../assembly/assembler.js';
import type { Assembly } from '../assembly/assembly.js';
import type { Fragments } from '../assembly/fragments.js';
import type { LoggedRequest, SpanBuffer } from '../assembly/span-buffer.js';
import type { RetryingStore } from '../commit/retrying-store.js';
import type { Uptime } from '../uptime.js';
import { Admission } from './admission.js';
import type { ArrivalClock } from './arrival-clock.js';
import { Backlog } from './backlog.js';
import { Follower } from './follower.js';
import { Ingester } from './ingester.js';
import type { LogFeed } from './log-feed.js';
import { Pace } from './pace.js';
import { Refusals } from './refusals.js';
import { WalReader } from './wal-reader.js';

interface IngestionParts {
  readonly settings: ServiceSettings;
  readonly storage: Storage;
  readonly store: RetryingStore;
  readonly assembler: Assembler;
  readonly assembly: Assembly;
  readonly buffer: SpanBuffer;
  readonly arrivals: ArrivalClock;
  readonly partitionOutboxes: readonly { readonly isFull: boolean }[];
  readonly hasBudgets: boolean;
  readonly uptime: Uptime;
  readonly clock: Clock;
  readonly host: Host;
  /** Resolves when the scheduler has done the work that is due. */
  work(): Promise<void>;
  storeCheckpoint(): Promise<void>;
}

/** Constructs the parts that take a request from its receiver to assembly. */
export function createIngestion(parts: IngestionParts) {
  const { storage, assembler, uptime } = parts;
  const { wal, state } = storage;
  const ingester = new Ingester(wal, uptime);
  /** The time up to which every accepted request is in assembly. */
  const watermark = (): number => Math.min(ingester.watermark, feed.watermark);
  const pace = new Pace({ ...parts, watermark });
  const reading = { ...parts, wal, pace, reader: new WalReader({ ...parts, wal }) };
  const backlog = wal.isShared ? undefined : new Backlog(reading);
  const feed: LogFeed = backlog ?? new Follower(reading);
  const admission = new Admission({ ...parts, ingester, pace, watermark });
  const refusals = new Refusals({ ...parts, state });

  /** Resolves to the number of items that assembly has rejected. A request that joins the backlog has none so far. */
  const assembleOrQueue = async (request: LoggedRequest, fragments: Fragments): Promise<number> => {
    if (!backlog || (backlog.isEmpty && pace.hasRoom)) return assembler.add(request, fragments);
    backlog.add(request);
    return 0;
  };
  return { ingester, feed, pace, admission, refusals, watermark, assembleOrQueue };
}
