import { LOADS, SATURATED } from '../loads.js';
import { median, percentile, report, whole } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { costOf } from '../usage.js';
import { workload } from '../workload.js';

const SECONDS = 15;
const FULL_LOAD_QUIET_PERIODS = 4;
const ACKNOWLEDGED = { unit: 'ms', must: 50, aim: 20 };
const WRITTEN = { unit: 'ms', must: 500, aim: 100 };

export async function latency(options) {
  for (const load of [LOADS.protobuf, LOADS.small])
    await withTarget(options, {}, (target) => measure(target, load, options));
}

/**
 * Returns the spans per second that are scored, not just accepted. For a quiet period or two, a saturated service can
 * accept 50% more by deferring the scoring, so the measurement covers several periods and lasts until the last score.
 */
async function fullLoad(target, sender, { spansPerTrace, step, inFlight, quietMs }) {
  const saturateFor = async (ms) => {
    for (const start = performance.now(); performance.now() - start < ms; ) await sender.saturate(step, inFlight);
  };
  // Traces do not start to close until one quiet period has passed.
  await saturateFor(quietMs);
  const [start, earlier] = [performance.now(), sender.sent];
  await saturateFor(FULL_LOAD_QUIET_PERIODS * quietMs);
  const sentAt = performance.now();
  await target.settled(sender.sent);
  const end = Math.max(sentAt, performance.now() - quietMs);
  return ((sender.sent - earlier) * spansPerTrace) / ((end - start) / 1000);
}

async function measure(target, { label, format, batch, inFlight, traces: usual }, options) {
  const { quietMs, traces = usual } = options;
  const spans = workload(format);
  const sender = new Sender(target, spans, batch);
  const load = { spansPerTrace: spans.spansPerTrace, step: Math.ceil(traces / 8), inFlight, quietMs };
  const { result: full, peak } = await costOf([target], () => fullLoad(target, sender, load));
  report(
    options,
    `${label}: memory, saturated for long`,
    peak,
    SATURATED,
    `${whole(full)} spans a second, ${sender.refusals} refusals`,
  );
  const [half, earlier] = [full / 2, sender.sent];

  const requests = await sender.pace(Math.ceil((half * SECONDS) / spans.spansPerTrace), half);
  const writtenAt = await target.check(sender.sent);
  const show = (what, waits, bar, items) => {
    const detail = `median ${whole(median(waits))} ms, of ${whole(waits.length)} ${items} at ${whole(half)} spans a second`;
    report(options, `${label}: ${what} p99`, percentile(waits, 0.99), bar, detail);
  };
  show(
    'acknowledgement',
    requests.map(({ wait }) => wait),
    ACKNOWLEDGED,
    'requests',
  );
  if (!writtenAt) return;
  const delays = [];
  for (const { sentAt, through } of requests)
    while (earlier + delays.length < through) delays.push(writtenAt[earlier + delays.length] - sentAt - quietMs);
  show('score written', delays, WRITTEN, 'traces');
}
