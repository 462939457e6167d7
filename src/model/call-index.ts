import { areDuplicates, areVersions, type CallRecord, fullestOf, MAX_END_GAP_MS } from './call-record.js';

/** Records are kept in slots, by their process and by the period of this length in which they ended. */
const SLOT_MS = 4000;
/** A record is compared with all the others in its slot, so this limit bounds the work for each call. */
const MAX_SLOT_RECORDS = 4096;

/** A record as one sum has counted it. The fields' names are stored. */
export interface IndexedCall {
  /** Names the sum. Each sum finds its own duplicates, because each may be given different traces. */
  readonly sum: string;
  readonly call: CallRecord;
  /** The records of one call have the same number. */
  readonly group: number;
}

export const slotAt = (time: number) => Math.floor(time / SLOT_MS);

/**
 * Finds the other records of a call among `near`, which may hold an earlier version of its own. A group takes only a
 * record that duplicates all of its members, so it has one from each instrumentation, and parallel calls stay apart.
 */
export function findGroup<Entry extends IndexedCall>(near: readonly Entry[], call: CallRecord) {
  const earlier = near.find((each) => areVersions(each.call, call));
  const distance = ({ call: other, group }: Entry) => {
    if (group === earlier?.group) return -2;
    if (call.responseId !== undefined && call.responseId === other.responseId) return -1;
    return Math.abs(other.start - call.start) + Math.abs(other.end - call.end);
  };
  const candidates = near.filter((each) => areDuplicates(each.call, call)).sort((a, b) => distance(a) - distance(b));
  const refused = new Set<number>();
  if (candidates.length > 0) {
    const accepted = new Set(candidates);
    for (const each of near) if (!accepted.has(each) && !areVersions(each.call, call)) refused.add(each.group);
  }
  // A record that is still alone keeps its number, so that settling it again writes nothing new.
  const isStillAlone = earlier && near.every((each) => each === earlier || each.group !== earlier.group);
  const joined = candidates.find((each) => !refused.has(each.group));
  const group = joined?.group ?? (isStillAlone ? earlier.group : newGroup());
  return { group, duplicates: candidates.filter((each) => each.group === group), earlier };
}

/** Two groups that get the same number by chance only refuse new members. */
const newGroup = () => Math.floor(Math.random() * 2 ** 30);

interface Slot<Entry> {
  readonly since: number;
  entries: Entry[];
  /** Set while every record is from this one instrumentation, so that none can be another's duplicate. */
  onlyScope: string | undefined;
}

/** The calls that sums across traces have counted, in memory. */
export class CallIndex<Entry extends IndexedCall = IndexedCall> {
  /** Oldest first. */
  readonly #slots = new Map<string, Slot<Entry>>();
  #size = 0;

  /** The records that may be of the same call. Undefined if the call cannot be kept, and so must be counted in full. */
  near(sum: string, call: CallRecord): readonly Entry[] | undefined {
    return this.#slotsNear(sum, call)?.flatMap(({ entries }) => entries);
  }

  /** Adds a record in place of any earlier version. */
  put(entry: Entry, now: number): void {
    for (const slot of this.#slotsNear(entry.sum, entry.call) ?? []) {
      const others = slot.entries.filter(({ call }) => !areVersions(call, entry.call));
      this.#size -= slot.entries.length - others.length;
      slot.entries = others;
    }
    this.add(entry, now);
  }

  /** Adds a record that has no earlier version. */
  add(entry: Entry, now: number): void {
    const { sum, call } = entry;
    const key = keyOf(sum, call, slotAt(call.end));
    const scope = call.scopes.length === 1 ? call.scopes[0] : undefined;
    const slot = this.#slots.get(key);
    this.#size++;
    if (!slot) this.#slots.set(key, { since: now, entries: [entry], onlyScope: scope });
    else {
      slot.entries.push(entry);
      if (slot.onlyScope !== scope) slot.onlyScope = undefined;
    }
  }

  /**
   * Adds a finished trace's call to a sum. If the sum has the call already, `surplus` is the record that it must leave
   * out: this one, or the one that it counted before. `entry` is unset if the record could not be kept.
   */
  count(this: CallIndex, sum: string, call: CallRecord, now = 0): { entry?: IndexedCall; surplus?: CallRecord } {
    const slots = this.#slotsNear(sum, call);
    if (!slots) return {};
    const isAlone = slots.every(({ onlyScope }) => onlyScope !== undefined && onlyScope === call.scopes[0]);
    const found = isAlone
      ? undefined
      : findGroup(
          slots.flatMap(({ entries }) => entries),
          call,
        );
    const entry = { sum, call, group: found?.group ?? newGroup() };
    this.add(entry, now);
    if (!found?.duplicates.length) return { entry };
    const counted = fullestOf(found.duplicates.map((each) => each.call));
    return { entry, surplus: fullestOf([counted, call]) === call ? counted : call };
  }

  /** Forgets the slots begun before `time`, and then the oldest beyond `capacity` records. Returns how many those were. */
  forget(time: number, capacity: number): number {
    let early = 0;
    for (const [key, { since, entries }] of this.#slots) {
      if (since >= time && this.#size <= capacity) break;
      if (since >= time) early += entries.length;
      this.#size -= entries.length;
      this.#slots.delete(key);
    }
    return early;
  }

  #slotsNear(sum: string, call: CallRecord): Slot<Entry>[] | undefined {
    if (call.process === undefined) return undefined;
    const slots: Slot<Entry>[] = [];
    for (let at = slotAt(call.end - MAX_END_GAP_MS); at <= slotAt(call.end + MAX_END_GAP_MS); at++) {
      const slot = this.#slots.get(keyOf(sum, call, at));
      if (!slot) continue;
      // A record that is not kept must not be matched, or many calls could be taken for duplicates of one.
      if (at === slotAt(call.end) && slot.entries.length >= MAX_SLOT_RECORDS) return undefined;
      slots.push(slot);
    }
    return slots;
  }
}

const keyOf = (sum: string, { process }: CallRecord, slot: number) => `${process}/${slot}/${sum}`;
