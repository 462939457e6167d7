import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { createTestDatabase, loadSuite, startSnapshot, stateDiff } from '../../src/index.js';
import { directoryWith, ROOT } from './files.js';

/** Agent Diff's own files, which are not part of this repository. */
export const AGENT_DIFF = process.env.EVALCOL_AGENT_DIFF ?? join(ROOT, '../shared/oracles/agent-diff');
export const hasAgentDiff = existsSync(AGENT_DIFF);

export const SHOP_SUITE = {
  'suite.json': {
    name: 'Shop',
    service: 'shop',
    ignore_fields: { global: ['touched'] },
    tests: [
      {
        id: 'tag',
        name: 'Tag an order',
        prompt: 'Mark order 1 as urgent.',
        seed_template: 'small',
        assertions: [{ diff_type: 'added', entity: 'tags', where: { order_id: 1, tag: 'urgent' }, expected_count: 1 }],
      },
      {
        id: 'pay',
        prompt: 'Mark order 2 as paid.',
        seed_template: 'small',
        expected_output: {
          ignore_fields: { global: ['notes'] },
          assertions: [
            {
              diff_type: 'changed',
              entity: 'orders',
              where: { id: 2 },
              expected_changes: { paid: { from: false, to: true } },
            },
          ],
        },
      },
    ],
  },
  'seeds/small.json': {
    orders: [
      { id: 1, paid: true, total: 9.5, notes: { gift: true }, touched: null },
      { id: 2, paid: false, total: 12, notes: ['a'] },
    ],
    tags: [{ order_id: 1, tag: 'gift' }],
  },
  'tables.yaml': 'tags: [order_id, tag]',
};

export function shopSuite(others) {
  const directory = directoryWith({ ...SHOP_SUITE, ...others });
  return { directory, tests: loadSuite(join(directory, 'suite.json')).tests, tables: join(directory, 'tables.yaml') };
}

/** Executes `statements` on a fresh database for this suite test, and returns the score of the changes. */
export async function attempt(test, options, execute, statements) {
  const { database, drop } = await createTestDatabase(test, options);
  onTestFinished(drop);
  const snapshot = await startSnapshot({ database });
  await execute(database, statements);
  return stateDiff({ state_diff: await snapshot.finish(), expected: { state: test.spec } });
}

/** Checks that Slack and Linear tests pass when the expected rows are written, and fail on other rows or none. */
export async function checkPublishedSuites(options, execute) {
  const testOf = (file, fits) =>
    loadSuite(join(AGENT_DIFF, file)).tests.find(
      ({ spec }) => spec.assertions.length === 1 && fits(spec.assertions[0]),
    );
  const verdicts = async (test, right, wrong) => {
    const results = [];
    for (const statements of [right, wrong, 'SELECT 1'])
      results.push((await attempt(test, options, execute, statements)).passed);
    return results;
  };

  const post = testOf(
    'slack_bench.json',
    ({ entity, where }) => entity === 'messages' && where.message_text?.contains && where.channel_id,
  );
  const { channel_id, message_text } = post.spec.assertions[0].where;
  const say = (channel) =>
    `INSERT INTO messages (message_id, channel_id, message_text) VALUES ('9.9', '${channel}', '${message_text.contains}')`;
  expect(await verdicts(post, say(channel_id.eq), say('elsewhere'))).toEqual([true, false, false]);

  const archive = testOf('slack_bench.json', ({ expected_changes }) => expected_changes?.is_archived);
  const [[column, { eq }]] = Object.entries(archive.spec.assertions[0].where);
  const set = (test) => `UPDATE channels SET is_archived = true WHERE ${column} ${test} '${eq}'`;
  expect(await verdicts(archive, set('='), set('<>'))).toEqual([true, false, false]);

  const move = testOf('linear_bench.json', ({ expected_changes }) => expected_changes?.stateId?.to.eq);
  const { where, expected_changes } = move.spec.assertions[0];
  const [[key, issue]] = Object.entries(where);
  const update = (more) =>
    `UPDATE issues SET "stateId" = '${expected_changes.stateId.to.eq}', "updatedAt" = 'now'${more} WHERE "${key}" = '${issue.eq}'`;
  expect(await verdicts(move, update(''), update(", title = 'Oops'"))).toEqual([true, false, false]);
}
