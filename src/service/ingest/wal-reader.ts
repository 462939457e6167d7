import type { Host } from '../../component/host.js';
import { decode } from '../../otlp/decode.js';
import type { WalLocation, WalRecord, WriteAheadLog } from '../../store/wal.js';
import type { Assembler } from '../assembly/assembler.js';
import { splitByTrace } from '../assembly/fragments.js';
import { memorySize } from '../assembly/span-buffer.js';
import type { ArrivalClock } from './arrival-clock.js';

interface ReaderParts {
  readonly wal: WriteAheadLog;
  readonly assembler: Assembler;
  readonly arrivals: ArrivalClock;
  readonly host: Host;
}

export interface Reading {
  /** The records before this position have been through assembly before, so their drops are not counted again. */
  readonly newFrom?: number;
  /** Called before each record goes to assembly. If it gives false, the reading ends without that record. */
  before?(record: WalRecord & WalLocation): boolean | Promise<boolean>;
  /** Called once the record is in assembly. If it gives false, the reading ends. */
  after?(record: WalLocation): boolean | Promise<boolean>;
}

/** Reads the write-ahead log into assembly: after a restart, behind a burst, and in a cluster. */
export class WalReader {
  readonly #parts: ReaderParts;

  constructor(parts: ReaderParts) {
    this.#parts = parts;
  }

  /** Resolves to true if it has read to the end that the log had when it began. */
  async read(from: number, { newFrom = 0, before, after }: Reading): Promise<boolean> {
    const { wal, assembler, arrivals } = this.#parts;
    let damaged = 0;
    const onDamage = (bytes: number) => {
      damaged += bytes;
    };
    try {
      for await (const record of wal.replay(from, onDamage)) {
        if ((await before?.(record)) === false) return false;
        const decoded = await decode(record).catch(() => onDamage(record.end - record.position));
        if (decoded) {
          const { position, end, receiver, receivedAt = arrivals.now() } = record;
          const request = { position, end, receiver, receivedAt, bytes: memorySize(decoded) };
          await assembler.add(request, splitByTrace(decoded), position < newFrom ? 'replay' : 'shared_log');
        }
        assembler.position = record.end;
        if ((await after?.(record)) === false) return false;
      }
      return true;
    } finally {
      if (damaged > 0) this.#reportDamage(damaged);
    }
  }

  #reportDamage(bytes: number): void {
    const { counters, log } = this.#parts.host;
    counters.add('dropped', { item: 'log_byte', reason: 'damaged' }, bytes);
    log.warn(
      { bytes },
      `Skipped ${bytes} unreadable bytes of the write-ahead log. After a crash this is a write that was never acknowledged; otherwise, check the disk`,
    );
  }
}
