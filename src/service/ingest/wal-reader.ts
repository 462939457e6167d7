import type { Host } from '../../component/host.js';
import { decode } from '../../otlp/decode.js';
import type { WriteAheadLog } from '../../store/wal.js';
import type { Assembler } from '../assembly/assembler.js';
import { splitByTrace } from '../assembly/fragments.js';
import { memorySize } from '../assembly/span-buffer.js';
import type { Checkpoint } from '../commit/checkpoints.js';
import type { Uptime } from '../uptime.js';

/** Reads the write-ahead log into assembly: after a restart, and in a cluster, where other replicas append to it. */
export class WalReader {
  /** Everything that other processes appended before this time is in assembly. */
  watermark = Infinity;
  readonly #wal: WriteAheadLog;
  readonly #assembler: Assembler;
  readonly #uptime: Uptime;
  readonly #host: Host;

  constructor(wal: WriteAheadLog, assembler: Assembler, uptime: Uptime, host: Host) {
    this.#wal = wal;
    this.#assembler = assembler;
    this.#uptime = uptime;
    this.#host = host;
  }

  /** Crash recovery: reopens every trace that the last process left unfinished, from the checkpoint on. */
  async recover({ position, uptime, read = 0 }: Checkpoint): Promise<void> {
    this.#uptime.resumeFrom(uptime);
    await this.#assembler.recover(position, () => this.#read(this.#wal.isShared ? read : Infinity));
    if (this.#wal.isShared) this.watermark = this.#uptime.now();
  }

  /** Reads what other processes have appended. `throttle` is awaited after each request. */
  async catchUp(throttle: () => Promise<void>): Promise<void> {
    const now = this.#uptime.now();
    await this.#read(0, throttle);
    this.watermark = now;
  }

  /** The records before position `newFrom` have been through assembly before, so their drops are not counted again. */
  async #read(newFrom: number, throttle?: () => Promise<void>): Promise<void> {
    let damaged = 0;
    const onDamage = (bytes: number) => {
      damaged += bytes;
    };
    for await (const record of this.#wal.replay(this.#assembler.position, onDamage)) {
      const decoded = await decode(record).catch(() => onDamage(record.end - record.position));
      if (decoded) {
        if (record.receivedAt !== undefined) this.#uptime.resumeFrom(record.receivedAt);
        const { position, end, receiver, receivedAt = this.#uptime.now() } = record;
        const request = { position, end, receiver, receivedAt, bytes: memorySize(decoded) };
        await this.#assembler.add(request, splitByTrace(decoded), position < newFrom ? 'replay' : 'shared_log');
      }
      this.#assembler.position = record.end;
      await throttle?.();
    }
    if (damaged === 0) return;
    this.#host.counters.add('dropped', { item: 'log_byte', reason: 'damaged' }, damaged);
    this.#host.log.warn(
      { bytes: damaged },
      `Skipped ${damaged} unreadable bytes of the write-ahead log. After a crash this is a write that was never acknowledged; otherwise, check the disk`,
    );
  }
}
