import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { audit, outcomeOf, repeatedCalls } from '../support/faults/audit.js';
import { configured, launch, start } from '../support/faults/child.js';
import { JUDGE_CONCURRENCY, startMocks } from '../support/faults/mocks.js';
import { dice, scaled } from '../support/faults/scale.js';
import { startSenders } from '../support/faults/workload.js';
import { writeConfig } from '../support/process.js';

async function withoutKills(runs, setting) {
  const mocks = await startMocks({}, setting);
  const directory = configured(mocks.sections);
  const running = await start(directory);
  const sent = await startSenders(() => running.urls.http, { runs }).done;
  await running.idle();
  const observed = await mocks.observed(directory, running);
  expect(audit(sent, observed)).toEqual([]);
  return observed;
}

const SETTINGS = [
  { name: 'with budgets', kills: scaled(8, 200), hasBudgets: true, quiet: '50ms', memory: ['128MiB', '0'] },
  // A budget turns speculative scoring off.
  { name: 'with speculative scoring', kills: scaled(5, 50), hasBudgets: false, quiet: '150ms', memory: ['100KiB'] },
];

test.each(SETTINGS)(
  'after $kills kills under load $name, the results are those of a run with none',
  async (setting) => {
    const { kills, hasBudgets, quiet, memory } = setting;
    const { below, fraction, pick } = dice('kills');
    const mocks = await startMocks({}, setting);
    const { judges } = mocks.sections;
    const directory = configured();
    const launchProcess = (number) => {
      // Some processes keep spans only on disk, and some reserve each judge call under a cap.
      const limits = { span_memory: pick(memory) };
      const main = { ...judges.main, cap: pick([undefined, { limit_usd: 1e6 }]) };
      writeConfig(directory, { ...mocks.sections, judges: { main }, service: { assembly: { quiet }, limits } });
      return launch(directory, { env: { PROCESS_NUMBER: number } });
    };

    let current = launchProcess(1);
    // Another program may take a dead process's port, so the senders wait for the next process.
    const target = () => vi.waitUntil(async () => !current.hasEnded() && (await current.ready)?.urls.http, 1e6);
    const senders = startSenders(target, { pause: 40 });
    let [startUp, beforeReady, scoredSpeculatively] = [0, 0, 0];
    for (let number = 1; number <= kills; number++) {
      const began = performance.now();
      const moment = number % 4 === 2 ? 'start' : number % 8 === 4 ? 'recovery' : 'load';
      if (moment === 'start') await sleep(startUp * (0.7 + 0.3 * fraction()));
      else if (moment === 'recovery')
        await vi.waitUntil(() => current.log.some((line) => /Recovered|Ready/.test(line)), {
          timeout: 1e5,
          interval: 1,
        });
      else {
        expect(await current.ready, current.log.join('\n')).toBeDefined();
        startUp = performance.now() - began;
        const goal = senders.replies.accepted + (hasBudgets ? 1 : 40) + below(40);
        await vi.waitUntil(() => senders.replies.accepted >= goal, { timeout: 1e5, interval: 5 });
        scoredSpeculatively += (await (await current.ready).metrics())('scored_ahead_total', { outcome: 'used' });
        await sleep(below(100));
      }
      expect(await current.end('SIGKILL'), current.log.join('\n')).toBe('SIGKILL');
      if (!(await current.ready)) beforeReady++;
      current = launchProcess(number + 1);
    }
    const runs = await senders.finish();
    const last = await current.ready;
    await last.idle();

    const observed = await mocks.observed(directory, last);
    const repeats = [...repeatedCalls(observed).values()];
    console.info({
      kills,
      beforeReady,
      scoredSpeculatively,
      traces: runs.length,
      ...senders.replies,
      scores: observed.scores.length,
      alerts: observed.alerts.length,
      deliveredAgain: observed.delivered.length - observed.scores.length,
      judgeCallsRepeated: repeats.reduce((sum, calls) => sum + calls, 0),
      maxForOneKill: Math.max(0, ...repeats),
    });
    expect(audit(runs, observed, { inFlight: JUDGE_CONCURRENCY })).toEqual([]);
    expect(outcomeOf(observed)).toEqual(outcomeOf(await withoutKills(runs.length, setting)));
    expect(scoredSpeculatively > 0).toBe(!hasBudgets);
  },
);

test('the audit notices a write-ahead log that was removed, and a score, a charge or a judge call that was repeated', async () => {
  const mocks = await startMocks();
  const directory = configured({ ...mocks.sections, service: { assembly: { quiet: '1h' } } });
  const first = await start(directory);
  const [run] = await startSenders(() => first.urls.http, { runs: 1 }).done;
  await first.end('SIGKILL');
  const walDirectory = join(directory, '.evalcol/intake');
  for (const segment of readdirSync(walDirectory)) rmSync(join(walDirectory, segment));
  writeConfig(directory, mocks.sections);
  const second = await start(directory);
  await second.idle();
  expect(audit([run], await mocks.observed(directory, second))[0]).toMatch(/^rows of 0+1: \[\] instead of/);

  await startSenders(() => second.urls.http, { runs: 1 }).done;
  await second.idle();
  const correct = await mocks.observed(directory, second);
  const violationsWith = (changed) => audit([run], { ...correct, ...changed }).join();
  expect(violationsWith({})).toBe('');
  expect(violationsWith({ scores: [...correct.scores, correct.scores[0]] })).toMatch(/^scores of/);
  expect(violationsWith({ delivered: correct.delivered.slice(1) })).toMatch(/^deliveries of/);
  expect(violationsWith({ spent: { ...correct.spent, all: correct.spent.all + 1 } })).toMatch(/^spend/);
  expect(violationsWith({ judgeCalls: [...correct.judgeCalls, ...correct.judgeCalls] })).toMatch(/^1 judge calls/);
});
