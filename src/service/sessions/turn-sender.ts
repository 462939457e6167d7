import { newPieces } from '../../pipelines/session-pieces.js';
import { packTurn, sharedIdsOf, type Turn } from '../../pipelines/session-turn.js';
import { type Change, combine } from '../../store/state.js';
import type { PartitionOutbox } from '../commit/partition-outbox.js';
import { sessionKey } from './turn-store.js';

/** Between one and two times this many pieces are remembered. One that has been forgotten is merely sent again. */
const GENERATION_SIZE = 16_384;

/**
 * In a cluster, queues turns for the partitions that keep their sessions, without the pieces that this partition has
 * sent before. The outbox delivers in order, so those arrive first. If the keeper has dropped them, it has dropped
 * turns too, and the session is `incomplete` either way.
 */
export class TurnSender {
  readonly #outbox: Pick<PartitionOutbox<Turn>, 'add'>;
  #recent = new Set<string>();
  #older = new Set<string>();

  constructor(outbox: Pick<PartitionOutbox<Turn>, 'add'>) {
    this.#outbox = outbox;
  }

  async add(turns: readonly Turn[]): Promise<Change> {
    const used = new Set<string>();
    const packed: Turn[] = [];
    for (const whole of turns) {
      const { turn, pieces } = packTurn(whole);
      const session = sessionKey(turn.session);
      const wasSent = (id: string) => {
        const key = session + id;
        const isKnown = used.has(key) || this.#recent.has(key) || this.#older.has(key);
        used.add(key);
        return isKnown;
      };
      packed.push({ ...turn, pieces: [...(await newPieces(pieces, sharedIdsOf(turn), (ids) => ids.map(wasSent)))] });
    }
    // Pieces are found from the root down. The roots are remembered last, since each stands for all that is under it.
    return combine([this.#outbox.add(packed)], () => this.#remember([...used].reverse()));
  }

  #remember(keys: readonly string[]): void {
    for (const key of keys) {
      if (this.#recent.size >= GENERATION_SIZE) [this.#older, this.#recent] = [this.#recent, new Set()];
      this.#recent.add(key);
    }
  }
}
