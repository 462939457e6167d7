import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Leases } from '../../src/service/cluster/leases.js';
import { MemoryState } from '../../src/store/memory-state.js';
import { fromJson, putJson } from '../../src/store/state.js';
import { FakeClock, testHost } from '../support/host.js';

const LEASE = 10_000;

function cluster(partitions) {
  const [state, beats, clock] = [new MemoryState(), new MemoryState(), new FakeClock()];
  const join = () => {
    const leases = new Leases(
      { table: state, beats },
      { name: 'test', partitions, lease: LEASE },
      { ...testHost(), clock },
    );
    const member = {
      leases,
      owned: [],
      excess: [],
      /** Like a replica, the member releases the partitions that were beyond its share at the previous renewal. */
      async renew({ isLeaving = false, refusals = {} } = {}) {
        const assignment = await leases.renew({ released: new Set(member.excess), isLeaving, refusals });
        if (assignment)
          Object.assign(member, { owned: assignment.owned, excess: assignment.owned.slice(assignment.share) });
        else await member.renew({ isLeaving, refusals });
      },
    };
    return member;
  };
  const rounds = async (count, members) => {
    for (let round = 0; round < count; round++) {
      clock.advance(LEASE / 5);
      await Promise.all(members.map((member) => member.renew()));
    }
  };
  return { state, clock, join, rounds };
}

test('however replicas come and die, no two with a lease own one partition, and the partitions end up evenly spread', () =>
  fc.assert(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 20 }),
      fc.array(fc.constantFrom('join', 'join', 'die', 'round', 'round'), { maxLength: 20 }),
      async (partitions, steps) => {
        const { join, rounds } = cluster(partitions);
        const [living, dead] = [[join()], []];
        for (const step of steps) {
          if (step === 'join') living.push(join());
          if (step === 'die' && living.length > 1) dead.push(living.shift());
          await rounds(1, living);
          const held = [...living, ...dead].flatMap(({ leases, owned }) => (leases.areValid ? owned : []));
          expect(held).toHaveLength(new Set(held).size);
        }
        await rounds(30, living);
        const sizes = living.map(({ owned }) => owned.length);
        expect(new Set(living.flatMap(({ owned }) => owned)).size).toBe(partitions);
        expect(Math.max(...sizes) - Math.min(...sizes)).toBeLessThanOrEqual(1);
      },
    ),
  ));

test('a newcomer moves only the partitions that it gets', async () => {
  const { join, rounds } = cluster(16);
  const members = [join(), join(), join()];
  await rounds(4, members);
  const before = members.map(({ owned }) => owned);
  await rounds(4, [...members, join()]);
  expect(members.map(({ owned }, index) => owned.filter((each) => before[index].includes(each)).length)).toEqual([
    4, 4, 4,
  ]);
});

test('an outage that silences everyone costs nobody a partition', async () => {
  const { join, rounds, clock } = cluster(4);
  const [first, second] = [join(), join()];
  await rounds(4, [second, first]);
  await rounds(1, [first]);
  clock.advance(10 * LEASE);
  expect(first.leases.areValid).toBe(false);
  await rounds(2, [first]);
  expect([first.leases.areValid, first.owned.length]).toEqual([true, 2]);
});

test('a replica that leaves frees its partitions at once, and its refusals are cleared', async () => {
  const { join, rounds } = cluster(4);
  const [stays, leaves] = [join(), join()];
  await rounds(4, [stays, leaves]);
  await leaves.renew({ isLeaving: true, refusals: { 3: 'full' } });
  await stays.renew();
  expect([stays.owned.length, stays.leases.refusals]).toEqual([2, { 3: 'full' }]);
  await leaves.renew({ isLeaving: true });
  await stays.renew();
  expect([stays.owned.length, stays.leases.refusals]).toEqual([4, {}]);
});

test('a settled cluster leaves its table alone, so renewals never compete', async () => {
  const { join, rounds, state } = cluster(16);
  const members = Array.from({ length: 12 }, join);
  await rounds(6, members);
  const swaps = vi.spyOn(state, 'compareAndSwap');
  await rounds(10, members);
  expect([swaps.mock.calls, members.every(({ leases }) => leases.areValid)]).toEqual([[], true]);
});

test('a replica that wakes just as it is declared dead keeps its partitions', async () => {
  const { join, rounds, state } = cluster(4);
  const [watcher, sleeper] = [join(), join()];
  await rounds(4, [watcher, sleeper]);
  const swap = state.compareAndSwap.bind(state);
  const swaps = vi.spyOn(state, 'compareAndSwap');
  swaps.mockImplementationOnce((...given) => sleeper.renew().then(() => swap(...given)));
  await rounds(7, [watcher]);
  expect([swaps.mock.calls.length, watcher.owned.length, sleeper.leases.areValid]).toEqual([2, 2, true]);
});

test('a cluster of a newer format is not joined', async () => {
  const { join, state } = cluster(4);
  await state.commit([putJson('table', { format: 4 })]);
  await expect(join().renew()).rejects.toThrow(/newer evalcol.*format 4/);
});

test('a cluster of an older format is joined, and its table is upgraded to this format', async () => {
  const { join, state, rounds } = cluster(4);
  const [earlier, later] = [join(), join()];
  await rounds(2, [earlier]);
  const table = async () => fromJson((await state.get(['table']))[0]);
  await state.commit([putJson('table', { ...(await table()), format: 1 })]);
  await rounds(4, [later, earlier]);
  expect([(await table()).format, later.owned.length]).toEqual([3, 2]);
});
