import { sessionNoteId } from '../../history/notes.js';
import { allOrThrow } from '../../lib/promises.js';
import type { Turn } from '../../pipelines/session.js';
import { readJson } from '../../store/shared.js';
import { type Change, putJson } from '../../store/state.js';
import { type Packet, Relay } from '../commit/partition-outbox.js';
import type { Directory, PartitionApi } from '../query/partition-api.js';
import type { Workspace } from '../workspace.js';
import type { Sessions } from './sessions.js';

const HEARD = 'turns_heard/';

/** Takes each turn to the partition that keeps its session, once. */
export class TurnPost {
  readonly relay: Relay<Turn>;
  readonly #space: Workspace;
  readonly #sessions: Sessions;
  readonly #peers: Directory;

  constructor(space: Workspace, sessions: Sessions, peers: Directory) {
    this.#space = space;
    this.#sessions = sessions;
    this.#peers = peers;
    this.relay = new Relay('turns', space);
  }

  start(): void {
    this.relay.start(async (sender, packets, done) => {
      const keeperOf = ({ session }: Turn) => this.#peers.at(sessionNoteId(session));
      const sendTo = (keeper: PartitionApi) => {
        const own = packets.map(({ number, items }) => ({
          number,
          items: items.filter((turn) => keeperOf(turn) === keeper),
        }));
        return keeper.takeTurns({ sender, packets: own.filter(({ items }) => items.length > 0) });
      };
      const sent = [...new Set(packets.flatMap(({ items }) => items.map(keeperOf)))].map(sendTo);
      await allOrThrow(sent);
      await this.#space.committer.commit([done]);
    });
  }

  /** The changes that keep the turns which have not come before. */
  async receive(sender: string, packets: readonly Packet<Turn>[]): Promise<Change[]> {
    const heard = (await readJson<number>(this.#space.storage.state, HEARD + sender)) ?? 0;
    const fresh = packets.filter(({ number }) => number > heard);
    const last = fresh.at(-1);
    if (!last) return [];
    const kept = await this.#sessions.add(fresh.flatMap(({ items }) => items));
    return [kept, { writes: [putJson(HEARD + sender, last.number)], apply() {} }];
  }
}
