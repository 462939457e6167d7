import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { adminOf } from '../support/admin.js';
import { directoryWith } from '../support/files.js';
import { itemsOf, keyValues, toDocument } from '../support/otlp.js';
import { startServer } from '../support/servers.js';
import { BASE_CONFIG, MINUTE, startTestService } from '../support/service.js';
import { agent, tool, traceId } from '../support/spans.js';

const [ID, OTHER] = [1790000000000000001n, 1790000000000000002n];
const CALL = `"arguments":{"post_id":${ID}},"result":{"deleted":${OTHER}}`;

const int = (value) => ({ intValue: String(value) });
const INTEGERS = [
  { key: 'session.id', value: int(ID) },
  { key: 'edges', value: { arrayValue: { values: [2n ** 53n, 2n ** 63n - 1n, -(2n ** 63n), -ID].map(int) } } },
  { key: 'nested', value: { kvlistValue: { values: [{ key: 'id', value: int(OTHER) }] } } },
  ...keyValues({ text: `${ID}` }),
];

function run() {
  const root = agent(1, { input: 'Delete it.', output: 'Done.', attributes: { metadata: `{"user_id":${OTHER}}` } });
  return [
    tool(2, 'delete', { input: `{'post_id': ${ID}}`, output: `{"deleted": ${OTHER}}` }),
    { ...root, attributes: [...root.attributes, ...INTEGERS] },
  ];
}

const written = ({ directory }, name) => readFileSync(join(directory, name), 'utf8');

test.each(['protobuf', 'json'])(
  'long integers sent as %s reach the row, the history and the backend',
  async (format) => {
    const backend = await startServer(() => ({ body: '' }));
    const otlp = { endpoint: backend.url, forward_spans: true };
    const service = await startTestService({ exporters: { ...BASE_CONFIG.exporters, otlp } });
    await service.send(run(), format);
    await service.wait(MINUTE);
    await service.delivered();

    expect(service.rows()).toMatchObject([{ session_id: `${ID}`, user_id: `${OTHER}` }]);
    expect(written(service, 'rows.jsonl')).toContain(CALL);
    expect(written(service, 'rows.jsonl')).toContain(`"nested":{"id":${OTHER}},"text":"${ID}"`);
    const { url } = await adminOf(service);
    expect(await (await fetch(`${url}/api/traces/${traceId(1)}`)).text()).toContain(CALL);
    const { bytes } = backend.requests.find((each) => each.url === '/v1/traces');
    const forwarded = itemsOf(toDocument({ signal: 'traces', body: bytes })).flatMap(({ attributes }) => attributes);
    expect(forwarded).toEqual(expect.arrayContaining(INTEGERS));
  },
);

test('long integers outlast a wait for a slow score, a restart and the wait for a session', async () => {
  const directory = directoryWith({
    'echo.mjs': 'export default (row) => ({ value: true, metadata: row.tool_calls[0].arguments });',
  });
  const processors = {
    module: { path: 'echo.mjs' },
    expression: { level: 'session', expression: `tool_calls[0].arguments.post_id == ${ID}` },
  };
  const exporters = { ...BASE_CONFIG.exporters, 'jsonl/sessions': { path: 'sessions.jsonl', records: 'session_rows' } };
  const service = await startTestService({ processors, exporters }, { directory });
  await service.play(run());
  await service.drained();
  const again = await service.restart();
  await again.wait(30 * MINUTE);
  await again.delivered();

  expect(again.scores().map(({ passed }) => passed)).toEqual([true, true]);
  expect(written(again, 'scores.jsonl')).toContain(`"post_id":${ID}`);
  expect(written(again, 'sessions.jsonl')).toContain(CALL);
});
