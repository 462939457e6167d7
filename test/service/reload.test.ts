import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { configOf } from '../support/config.js';
import { readLines, temporaryDirectory } from '../support/files.js';
import { startProcess, writeConfig } from '../support/process.js';
import { startServer } from '../support/servers.js';
import { BASE_CONFIG, SECOND, sender, startTestService } from '../support/service.js';
import { refundRun } from '../support/spans.js';

const configFor = ({ directory }, sections) => configOf({ ...BASE_CONFIG, ...sections }, { directory });
const named = (service) => service.scores().map(({ name, trace_id }) => `${Number(trace_id)} ${name}`);

test('open traces, with a root or without, are scored whole by the new config', async () => {
  const service = await startTestService();
  await service.play(refundRun(1));
  await service.send([...refundRun(2).slice(0, 2), ...refundRun(3).slice(2)]);
  await service.reload(configFor(service, { processors: { latency: { max: '1m' } } }));
  expect(service.status().openTraces).toBe(2);
  await service.play(refundRun(2).slice(2), refundRun(3).slice(0, 2), refundRun(1));
  expect([named(service).sort(), service.rows().map(({ llm_calls }) => llm_calls)]).toEqual([
    ['1 no_errors', '2 latency', '3 latency'],
    [2, 2, 2],
  ]);
});

test('a config that cannot start is refused, and the old one runs on', async () => {
  const service = await startTestService();
  const taken = await startServer(() => ({ status: 401 }));
  const processors = { latency: { max: '1m' } };
  await service.send(refundRun(1).slice(0, 2));
  const refusals = [
    [
      { processors: { references: { langsmith: { dataset: 'd', endpoint: taken.url, api_key: 'k' } } } },
      /cannot read LangSmith/,
    ],
    [{ processors, service: { storage: { directory: 'elsewhere' } } }, /needs a restart/],
  ];
  for (const [sections, message] of refusals)
    await expect(service.reload(configFor(service, sections))).rejects.toThrow(message);
  await service.play(refundRun(1).slice(2));
  expect([named(service), service.rows()[0].llm_calls]).toEqual([['1 no_errors'], 2]);
});

test('a receiver uses its new token, and returns to its old settings if its new port is in use', async () => {
  const [directory, taken] = [temporaryDirectory(), await startServer(() => ({}))];
  const free = await startServer(() => ({}));
  free.goDown();
  const receiver = (url, bearer_token) => ({
    otlp: { protocols: { http: { endpoint: new URL(url).host } }, auth: { bearer_token } },
  });
  const service = await startTestService({ receivers: receiver(free.url, 'old') }, { directory });
  const statusWith = (token) =>
    vi.waitFor(
      async () =>
        (
          await sender(free.url).post(
            { signal: 'traces', format: 'json', body: '{}' },
            { authorization: `Bearer ${token}` },
          )
        ).status,
    );

  await service.reload(configFor(service, { receivers: receiver(free.url, 'new') }));
  await expect(service.reload(configFor(service, { receivers: receiver(taken.url, 'newer') }))).rejects.toThrow(
    /port is in use/,
  );
  expect([await statusWith('old'), await statusWith('new'), await statusWith('newer')]).toEqual([401, 200, 401]);
});

test("a budget's total carries over, and no call is charged twice", async () => {
  const budget = (limit_usd) => ({ processors: { budget: { limit_usd } } });
  const service = await startTestService(budget(1));
  await service.send(refundRun(1));
  await service.wait(SECOND);
  await service.reload(configFor(service, budget(2)));
  await service.play(refundRun(2));
  expect(await service.allowance('budget', 'all')).toMatchObject({ limit_usd: 2, spent_usd: 0.018 });
});

test('under load, SIGHUP refuses no request and loses no span, whether the file is good or bad', async () => {
  const directory = temporaryDirectory();
  const sections = { service: { assembly: { quiet: '2s' } } };
  writeConfig(directory, sections);
  const service = await startProcess(directory);
  const logged = (text) => service.output.log.filter((line) => line.includes(text)).length;
  let traces = 0;
  let isSending = true;
  const sendAll = async () => {
    while (isSending) for (const span of refundRun(++traces)) await service.send([span]);
  };
  const sending = Promise.all([sendAll(), sendAll()]);

  for (const round of [1, 2, 3]) {
    writeFileSync(join(directory, 'evalcol.yaml'), 'processors: { no_erors: }');
    service.child.kill('SIGHUP');
    await vi.waitFor(() => expect(logged('Did you mean')).toBe(round), 20_000);
    writeConfig(directory, { ...sections, processors: { [`no_errors/${round}`]: {} } });
    service.child.kill('SIGHUP');
    await vi.waitFor(() => expect(logged('Reloaded')).toBe(round), 20_000);
  }
  isSending = false;
  await sending;
  expect(await service.end('SIGTERM')).toBe(0);
  const [rows, scores] = ['rows', 'scores'].map((kind) => readLines(join(directory, `${kind}.jsonl`)));
  expect([rows.length, scores.length, scores.at(-1).name]).toEqual([traces, traces, '3']);
  expect(rows.filter(({ llm_calls, flags }) => llm_calls !== 2 || flags.length > 0)).toEqual([]);
});
