import type { Change } from '../../store/state.js';
import type { LateRequest } from '../assembly/late-spans.js';
import type { Checkpoints } from '../commit/checkpoints.js';
import { Suspects } from '../commit/quarantine.js';
import { type Destinations, Recorder } from '../commit/transaction.js';
import type { Workspace } from '../workspace.js';

const REQUESTS_AT_ONCE = 16;

const idOf = ({ request }: LateRequest) => String(request.position);

/** Charges and forwards the spans that came after their trace was scored. To do so twice changes nothing. */
export class LateWork {
  readonly #space: Workspace;
  readonly #to: Destinations;
  readonly #checkpoints: Checkpoints;
  readonly #suspects: Suspects;
  /** The requests up to this position are an earlier process's. */
  #recoveredThrough = -1;

  constructor(space: Workspace, destinations: Destinations, checkpoints: Checkpoints) {
    this.#space = space;
    this.#to = destinations;
    this.#checkpoints = checkpoints;
    this.#suspects = new Suspects('late_request', space);
  }

  async recover(): Promise<void> {
    const { requests } = this.#space.late;
    const replayed = new Set(requests.map(idOf));
    this.#recoveredThrough = requests.at(-1)?.request.position ?? -1;
    await this.#suspects.recover((id) => replayed.has(id));
  }

  /** Deals with the oldest few requests. False if there was none. */
  async take(): Promise<boolean> {
    const { late } = this.#space;
    const taken = [...this.#suspects.apart(late.requests.slice(0, REQUESTS_AT_ONCE), idOf)];
    const [first] = taken;
    if (!first) return false;
    const changes = this.#suspects.condemned.includes(idOf(first))
      ? await this.#setAside(first)
      : await this.#record(taken);
    await this.#checkpoints.commit([late.release(taken.length), ...changes]);
    return true;
  }

  async #record(taken: readonly LateRequest[]): Promise<Change[]> {
    const { keeper, committer } = this.#space;
    const recovered = taken.filter(({ request }) => request.position <= this.#recoveredThrough);
    const done = await this.#suspects.watch(recovered.map(idOf));
    const record = new Recorder(this.#to, this.#space);
    for (const { request, traceIds } of taken) {
      const shares = await committer.persist(() => keeper.reread(request));
      for (const id of traceIds) {
        const trace = { id, spans: shares.get(id)?.spans ?? [], logs: [] };
        await record.addLate({ trace, receivers: [request.receiver] });
      }
    }
    return [...done, ...(await record.finish())];
  }

  /** It stays condemned, since the next start may replay it too. */
  async #setAside(late: LateRequest): Promise<Change[]> {
    const more = `Its spans of finished traces are neither charged nor forwarded: ${late.traceIds.join(', ')}`;
    await this.#suspects.report(idOf(late), async () => more);
    return [];
  }
}
