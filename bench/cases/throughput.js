import { SATURATED } from '../loads.js';
import { median, report, whole } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { costOf } from '../usage.js';
import { workload } from '../workload.js';
import { yardstick } from '../yardstick.js';

const ROUNDS = 3;

/** Saturates a target for a warm-up and some rounds, each until its last score is written, and checks the scores. */
export async function measureRounds(target, { format, batch, inFlight, traces }, processes = [target]) {
  const spans = workload(format);
  const sender = new Sender(target, spans, batch);
  const round = async (count) => {
    const perSecond = await sender.saturate(count, inFlight);
    await target.settled(sender.sent);
    return perSecond;
  };
  // V8 needs a whole round to optimize the code that runs once per request.
  await round(traces);
  const rounds = [];
  for (let before = yardstick(); rounds.length < ROUNDS; ) {
    const { result: perSecond, cpu, peak } = await costOf(processes, () => round(traces));
    const after = yardstick();
    rounds.push({ perSecond, peak, rate: (traces * spans.spansPerTrace) / cpu, yardstick: (before + after) / 2 });
    before = after;
  }
  await target.check(sender.sent);
  return { rounds, refusals: sender.refusals };
}

export const throughput = (load) => (options) =>
  withTarget(options, {}, async (target) => {
    const { rounds, refusals } = await measureRounds(target, { ...load, traces: options.traces ?? load.traces });
    const each = (field) => rounds.map((round) => whole(round[field])).join('; ');
    const ratio = median(rounds.map((round) => round.rate / round.yardstick));
    const detail = `spans per CPU-second ${each('rate')}, yardstick ${each('yardstick')}, spans taken a second ${each('perSecond')}, ${refusals} refusals`;
    report(options, load.label, ratio, { unit: 'x', ...load.bar }, detail);
    report(options, `${load.label}: memory, saturated`, Math.max(...rounds.map(({ peak }) => peak)), SATURATED);
  });
