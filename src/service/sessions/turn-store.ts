import { hash } from 'node:crypto';
import { newPieces, type Pieces } from '../../pipelines/session-pieces.js';
import { packTurn, sharedIdsOf, type Turn } from '../../pipelines/session-turn.js';
import { fromExactJson, type KeyValue, putJson, type Write } from '../../store/state.js';
import type { RetryingStore } from '../commit/retrying-store.js';

const TURN = 'turn/';
const PIECE = 'piece/';

/** `number` is the turn's place in order of arrival. A turn of format 2 has none, and has that number as its key. */
type StoredTurn = Turn & { readonly number?: number };

export const sessionKey = (sessionId: string) => hash('sha256', sessionId, 'base64url');

/** What storing one turn would change. */
export interface TurnWrites {
  readonly writes: readonly Write[];
  /** The bytes added, less those of the turn that it replaces. */
  readonly growth: number;
  readonly isReplacement: boolean;
}

/** The turns of each session, and the pieces of text that they share. `id` is always a `sessionKey`. */
export class TurnStore {
  readonly #store: RetryingStore;

  constructor(store: RetryingStore) {
    this.#store = store;
  }

  /** `pending` holds what the transaction has written so far. A turn replaces any earlier one with its row's id. */
  async prepare(id: string, given: Turn, next: number, pending: ReadonlyMap<string, Write>): Promise<TurnWrites> {
    const get = async (keys: readonly string[]) =>
      (await this.#store.get(keys)).map((value, at) => pending.get(keys[at] as string)?.value ?? value);
    const pieceKey = (piece: string) => `${PIECE}${id}/${piece}`;
    const { turn, pieces } = packTurn(given);
    const fresh = await newPieces(pieces, sharedIdsOf(turn), async (ids) =>
      (await get(ids.map(pieceKey))).map(Boolean),
    );
    const writes = [...fresh].map(([piece, text]) => ({ key: pieceKey(piece), value: Buffer.from(text) }));
    const pieceBytes = writes.reduce((sum, { key, value }) => sum + key.length + value.length, 0);

    const key = `${TURN}${id}/${hash('sha256', `${turn.pipeline}\n${turn.row.id}`, 'base64url')}`;
    const [earlier] = await get([key]);
    const number = (earlier && fromExactJson<StoredTurn>(earlier).number) ?? next;
    const write = putJson(key, { ...turn, number } satisfies StoredTurn);
    const growth = pieceBytes + (write.value?.length ?? 0) - (earlier?.length ?? 0);
    return { writes: [...writes, write], growth, isReplacement: earlier !== undefined };
  }

  /** Returns the turns in order of arrival. */
  async read(id: string): Promise<{ turns: Turn[]; pieces: Pieces }> {
    const turns = (await this.#entries(TURN, id)).map(({ value }) => fromExactJson<StoredTurn>(value));
    const pieces = (await this.#entries(PIECE, id)).map(
      ({ key, value }) => [key.slice(key.lastIndexOf('/') + 1), value.toString()] as const,
    );
    return { turns: turns.sort((a, b) => (a.number ?? -1) - (b.number ?? -1)), pieces: new Map(pieces) };
  }

  /** Returns the id of one of the session's rows, without reading the others. */
  anyRowId(id: string): Promise<string | undefined> {
    return this.#store.retry(async () => {
      for await (const { value } of this.#store.scan(`${TURN}${id}/`)) return fromExactJson<Turn>(value).row.id;
      return undefined;
    });
  }

  async deletions(id: string): Promise<Write[]> {
    return [...(await this.#entries(TURN, id)), ...(await this.#entries(PIECE, id))].map(({ key }) => ({ key }));
  }

  #entries(table: string, id: string): Promise<KeyValue[]> {
    return this.#store.retry(async () => {
      const entries: KeyValue[] = [];
      for await (const entry of this.#store.scan(`${table}${id}/`)) entries.push(entry);
      return entries;
    });
  }
}
