import { LOADS } from '../loads.js';
import { median, percentile, report, whole } from '../report.js';
import { Sender } from '../sender.js';
import { withTarget } from '../service.js';
import { workload } from '../workload.js';

const SECONDS = 15;
const ACKNOWLEDGED = { unit: 'ms', must: 50, aim: 20 };
const WRITTEN = { unit: 'ms', must: 500, aim: 100 };

export async function latency(options) {
  for (const load of [LOADS.protobuf, LOADS.small])
    await withTarget(options, {}, (target) => measure(target, load, options));
}

async function measure(target, { label, format, batch, inFlight, traces: usual }, options) {
  const { quietMs, traces = usual } = options;
  const spans = workload(format);
  const sender = new Sender(target, spans, batch);
  // Taking spans is quicker than scoring them, so full load is timed to the last score, less the one quiet period.
  const start = performance.now();
  const taken = await sender.saturate(traces, inFlight);
  await target.settled(sender.sent);
  const scored = (traces * spans.spansPerTrace) / ((performance.now() - start - quietMs) / 1000);
  const half = (options.endpoint ? taken : Math.min(taken, scored)) / 2;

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
    while (traces + delays.length < through) delays.push(writtenAt[traces + delays.length] - sentAt - quietMs);
  show('score written', delays, WRITTEN, 'traces');
}
