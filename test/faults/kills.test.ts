import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { audit, outcomeOf, repeatedCalls } from '../support/faults/audit.js';
import { configured, launch, start } from '../support/faults/child.js';
import { dice, scaled } from '../support/faults/scale.js';
import { JUDGE_CONCURRENCY, startWitnesses } from '../support/faults/witnesses.js';
import { startSenders } from '../support/faults/workload.js';
import { writeConfig } from '../support/process.js';

async function withoutFaults(runs, setting) {
  const witnesses = await startWitnesses({}, setting);
  const directory = configured(witnesses.sections);
  const running = await start(directory);
  const sent = await startSenders(() => running.urls.http, { runs }).done;
  await running.idle();
  const evidence = await witnesses.evidence(directory, running);
  expect(audit(sent, evidence)).toEqual([]);
  return evidence;
}

const SETTINGS = [
  { name: 'with budgets', kills: scaled(8, 200), hasBudgets: true, quiet: '50ms', memory: ['128MiB', '0'] },
  // Budgets keep traces from being scored ahead.
  { name: 'while scoring ahead', kills: scaled(5, 50), hasBudgets: false, quiet: '150ms', memory: ['100KiB'] },
];

test.each(SETTINGS)(
  'after $kills kills under load $name, the results are those of a run with none',
  async (setting) => {
    const { kills, hasBudgets, quiet, memory } = setting;
    const { below, fraction, pick } = dice('kills');
    const witnesses = await startWitnesses({}, setting);
    const { judges } = witnesses.sections;
    const directory = configured();
    const startLife = (life) => {
      // Some lives keep spans only on disk, and some reserve each judge call under a cap.
      const limits = { span_memory: pick(memory) };
      const main = { ...judges.main, cap: pick([undefined, { limit_usd: 1e6 }]) };
      writeConfig(directory, { ...witnesses.sections, judges: { main }, service: { assembly: { quiet }, limits } });
      return launch(directory, { env: { LIFE: life } });
    };

    let current = startLife(1);
    // A dead process's port may be anyone's, so senders wait for the next.
    const target = () => vi.waitUntil(async () => !current.hasEnded() && (await current.ready)?.urls.http, 1e6);
    const senders = startSenders(target, { pause: 40 });
    let [startUp, beforeReady, scoredAhead] = [0, 0, 0];
    for (let life = 1; life <= kills; life++) {
      const began = performance.now();
      const moment = life % 4 === 2 ? 'start' : life % 8 === 4 ? 'recovery' : 'load';
      if (moment === 'start') await sleep(startUp * (0.7 + 0.3 * fraction()));
      else if (moment === 'recovery')
        await vi.waitUntil(() => current.log.some((line) => /Recovered|Ready/.test(line)), {
          timeout: 1e5,
          interval: 1,
        });
      else {
        expect(await current.ready, current.log.join('\n')).toBeDefined();
        startUp = performance.now() - began;
        const goal = senders.replies.taken + (hasBudgets ? 1 : 40) + below(40);
        await vi.waitUntil(() => senders.replies.taken >= goal, { timeout: 1e5, interval: 5 });
        scoredAhead += (await (await current.ready).metrics())('scored_ahead_total', { outcome: 'used' });
        await sleep(below(100));
      }
      expect(await current.end('SIGKILL'), current.log.join('\n')).toBe('SIGKILL');
      if (!(await current.ready)) beforeReady++;
      current = startLife(life + 1);
    }
    const runs = await senders.finish();
    const last = await current.ready;
    await last.idle();

    const evidence = await witnesses.evidence(directory, last);
    const repeats = [...repeatedCalls(evidence).values()];
    console.info({
      kills,
      beforeReady,
      scoredAhead,
      traces: runs.length,
      ...senders.replies,
      scores: evidence.scores.length,
      alerts: evidence.alerts.length,
      deliveredAgain: evidence.delivered.length - evidence.scores.length,
      judgeCallsRepeated: repeats.reduce((sum, calls) => sum + calls, 0),
      mostForOneKill: Math.max(0, ...repeats),
    });
    expect(audit(runs, evidence, { inFlight: JUDGE_CONCURRENCY })).toEqual([]);
    expect(outcomeOf(evidence)).toEqual(outcomeOf(await withoutFaults(runs.length, setting)));
    expect(scoredAhead > 0).toBe(!hasBudgets);
  },
);

test('the checker notices a log that was removed, and a score, a charge or a judge call that was repeated', async () => {
  const witnesses = await startWitnesses();
  const directory = configured({ ...witnesses.sections, service: { assembly: { quiet: '1h' } } });
  const first = await start(directory);
  const [run] = await startSenders(() => first.urls.http, { runs: 1 }).done;
  await first.end('SIGKILL');
  const intake = join(directory, '.evalcol/intake');
  for (const segment of readdirSync(intake)) rmSync(join(intake, segment));
  writeConfig(directory, witnesses.sections);
  const second = await start(directory);
  await second.idle();
  expect(audit([run], await witnesses.evidence(directory, second))[0]).toMatch(/^rows of 0+1: \[\] instead of/);

  await startSenders(() => second.urls.http, { runs: 1 }).done;
  await second.idle();
  const sound = await witnesses.evidence(directory, second);
  const breachesWith = (changed) => audit([run], { ...sound, ...changed }).join();
  expect(breachesWith({})).toBe('');
  expect(breachesWith({ scores: [...sound.scores, sound.scores[0]] })).toMatch(/^scores of/);
  expect(breachesWith({ delivered: sound.delivered.slice(1) })).toMatch(/^deliveries of/);
  expect(breachesWith({ spent: { ...sound.spent, all: sound.spent.all + 1 } })).toMatch(/^spend/);
  expect(breachesWith({ judgeCalls: [...sound.judgeCalls, ...sound.judgeCalls] })).toMatch(/^1 judge calls/);
});
